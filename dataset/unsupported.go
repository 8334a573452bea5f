package dataset

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// textSampleBytes is the prefix from which text formats are recognised. ARFF files start with long comments.
const textSampleBytes = 128 << 10

// An unsupportedFormat is recognised only to name it in an error.
type unsupportedFormat struct {
	description string // completes "the file is"
	// advice must preserve all data. It never names a flag that would make the file parse as another format.
	advice string
	// isText marks formats that are valid input for a Text, but not for a table or an edge list.
	isText bool
	// A file has the format if it has the extension or if matches accepts the prefix of its content.
	extension string
	matches   func(prefix string) bool
}

const (
	adviceUnpack  = "unpack it first"
	adviceConvert = "convert it to Parquet or CSV"
	adviceEdges   = "convert it to an edge list with one source and one target per line, and list isolated vertices in --vertices"
)

// unsupportedFormats is searched in order.
var unsupportedFormats = []unsupportedFormat{
	{description: "a Git LFS pointer instead of the data", advice: "run git lfs pull in its repository, or download the file itself",
		matches: matchPrefix("version https://git-lfs.github.com/spec/", "version https://hawser.github.com/spec/")},
	{description: "in Arrow IPC (Feather) format", advice: adviceConvert, matches: matchBinary("ARROW1", "FEA1", "\xff\xff\xff\xff")},
	{description: "in ORC format", advice: adviceConvert, matches: matchBinary("ORC")},
	{description: "in Avro format", advice: adviceConvert, matches: matchPrefix("Obj\x01\x02", "Obj\x01\x04", "Obj\x01\x06", "Obj\x01\x08")},
	{description: "in HDF5 format", advice: adviceConvert, matches: matchPrefix("\x89HDF")},
	{description: "an SQLite database", advice: "export one table to Parquet or CSV", matches: matchPrefix("SQLite format 3\x00")},
	{description: "a tar archive", advice: adviceUnpack,
		matches: func(prefix string) bool { return strings.Index(prefix, "ustar") == 257 && isBinary(prefix) }},
	{description: "a zip archive", advice: "unpack it first, or if it is a spreadsheet (xlsx), save one sheet as CSV", matches: matchPrefix(zipMagic)},
	{description: "binary", advice: "save the data as UTF-8 text (in text, zero bytes most likely mean UTF-16 without a byte-order mark)", matches: isBinary},

	{description: "in ARFF format", advice: "convert it to CSV with the attribute names as its header", isText: true,
		matches: matchPattern(`^(\s*%.*\n)*\s*(?i:@relation)\s`)},
	{description: "in SIF format, in which a line has a source, an interaction type and any number of targets", advice: adviceEdges, isText: true,
		extension: ".sif", matches: isSIF},
	{description: `in LGL format, in which a "# name" line is the source of the undirected edges below it`, advice: adviceEdges + ", then pass --undirected", isText: true,
		extension: ".lgl", matches: isLGL},
	{description: "in Pajek format", advice: adviceEdges, isText: true, matches: matchPattern(`^(\s*(%|(?i:\*network)).*\n)*\s*(?i:\*vertices)[ \t]+\d`)},
	{description: "in GML format", advice: adviceEdges, isText: true, matches: matchPattern(`^(\s*(#|Creator\s|Version\s).*\n)*\s*graph\s*\[\s`)},
	{description: "XML, such as GraphML or GEXF", advice: "convert it to CSV", isText: true, matches: matchPattern(`^\s*<(\?xml|graphml|gexf)[\s>]`)},
}

func matchPrefix(magics ...string) func(string) bool {
	return func(prefix string) bool {
		return slices.ContainsFunc(magics, func(magic string) bool { return strings.HasPrefix(prefix, magic) })
	}
}

// matchBinary is for magic numbers with which text can start too, such as the header "ORCID,name".
func matchBinary(magics ...string) func(string) bool {
	hasMagic := matchPrefix(magics...)
	return func(prefix string) bool { return hasMagic(prefix) && isBinary(prefix) }
}

func matchPattern(pattern string) func(string) bool { return regexp.MustCompile(pattern).MatchString }

// isSIF requires one of Cytoscape's two common interaction types in every line
// with a target. Other types cannot be distinguished from vertex names.
func isSIF(prefix string) bool {
	interactionCount := 0
	for line := range strings.Lines(prefix) {
		fields := strings.Fields(line)
		if len(fields) <= 1 {
			continue
		}
		if len(fields) == 2 || fields[1] != "pp" && fields[1] != "pd" {
			return false
		}
		interactionCount++
	}
	return interactionCount >= 2
}

// isLGL requires "# name" lines, one of which names a vertex that is also a
// target. That distinguishes them from comments such as "# train" and "# test".
func isLGL(prefix string) bool {
	sources, targets := map[string]bool{}, map[string]bool{}
	for line := range strings.Lines(prefix) {
		switch fields := strings.Fields(line); {
		case len(fields) == 0:
		case len(fields) == 2 && fields[0] == "#":
			sources[fields[1]] = true
		case len(fields) > 2 || len(sources) == 0 || len(fields) == 2 && !lglWeight.MatchString(fields[1]):
			return false
		default:
			targets[fields[0]] = true
		}
	}
	for source := range sources {
		// "# 1" above "1 2" is also how some edge lists number their sections, so a number is no evidence.
		if len(sources) > 1 && targets[source] && !lglWeight.MatchString(source) {
			return true
		}
	}
	return false
}

var lglWeight = regexp.MustCompile(`^[-+]?[\d.]+([eE][-+]?\d+)?$`)

// parseExtension returns the extension in lower case, after removing that of a codec.
func parseExtension(path string) string {
	path = strings.ToLower(path)
	for _, suffix := range []string{".gz", ".zst", ".bz2", ".xz"} {
		path = strings.TrimSuffix(path, suffix)
	}
	return filepath.Ext(path)
}

// checkSupported returns an error if a file has one of the unsupported formats whose isText is as given.
func checkSupported(path, prefix string, isText bool) error {
	extension := parseExtension(path)
	for _, format := range unsupportedFormats {
		if format.isText == isText && (format.extension != "" && extension == format.extension || format.matches(prefix)) {
			return fmt.Errorf("%s: the file is %s, so it cannot be read; %s", path, format.description, format.advice)
		}
	}
	return nil
}

// checkTextFormat returns an error if the content is text with a syntax other than one record per line.
func (c content) checkTextFormat(file File) error {
	buffer := make([]byte, min(textSampleBytes, c.size))
	n, _ := c.ReadAt(buffer, 0) // the parser reports a read error
	prefix := strings.TrimPrefix(string(buffer[:n]), byteOrderMark)
	if n == textSampleBytes {
		prefix = prefix[:strings.LastIndexByte(prefix, '\n')+1]
	}
	return checkSupported(file.Path, prefix, true)
}

// CheckFormat returns an error if the text is in a recognised format whose lines are not delimited
// records, such as ARFF, SIF or LGL. It checks the name of every file and the content of the first that is not empty.
func (t *Text) CheckFormat(ctx context.Context) error {
	isContentChecked := false
	for _, file := range t.files {
		if file.Size == 0 {
			continue
		}
		err := checkSupported(file.Path, "", true)
		if err == nil && !isContentChecked {
			isContentChecked = true
			err = file.withContent(ctx, func(text content) error { return text.checkTextFormat(file) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}
