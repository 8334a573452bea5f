package dataset

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/twister2go/twister2/dataset/internal/delimited"
)

// A selection has a table's columns and their roles (feature, id, label or unused), for any format.
type selection struct {
	options      TableOptions
	names        []string            // of all columns
	hasHeader    bool                // the names come from the input
	lists        map[string][]string // the element columns of each list column, by its name
	features     []int
	id, label    int  // -1 if there is none
	hasLabelFile bool // the labels are in a separate file

	idType, labelType ColumnType     // set by a format that declares them
	hive              *hiveSelection // nil without columns in directory names

	// For Table.Interpretation. openFormat sets compression, and formatName if the format has not.
	formatName, compression string
	omissionReasons         map[int]string // by column, for those that the reader omits by default
}

// selectColumns applies the options to width columns, whose names may be nil. lists maps the name of a list column to
// those of its elements.
func selectColumns(names []string, width int, options TableOptions, lists map[string][]string) (*selection, error) {
	s := &selection{lists: lists, options: options, names: names, hasHeader: names != nil}
	if !s.hasHeader {
		s.names = makeDefaultNames(width)
	}
	return s.applyOptions()
}

// applyOptions selects the features, the id and the label. It returns the
// selection of the columns that the files store; see withHiveColumns for the others.
func (s *selection) applyOptions() (*selection, error) {
	if s.id, s.label = -1, -1; s.options.labelsOnly {
		return s, s.selectOnlyLabel()
	}
	s.addHiveColumns()
	if err := s.selectRoles(); err != nil {
		return nil, err
	}
	if s.hive != nil {
		return s.hive.selectStored()
	}
	return s, nil
}

// selectOnlyLabel selects the column of a label file. With options.ID, the first column must be the id and the last the
// label, and only the probabilities that predict writes may be between them.
func (s *selection) selectOnlyLabel() error {
	if id, last := foldName(s.options.ID), len(s.names)-1; id != "" {
		if first := strings.TrimPrefix(foldName(s.names[0]), "input_"); first != strings.TrimPrefix(id, "input_") || last == 0 || last > 1 && s.names[last] != "prediction" {
			return errors.New("the label file does not start with the id column")
		}
		s.id, s.label = 0, last
		return nil
	}
	if count := len(s.names) - len(s.omissionReasons); count != 1 {
		return fmt.Errorf("a label file must have one column, but this has %d; save it without an index, or name its first column and the input's with --id", count)
	}
	s.label = 0
	for s.omissionReasons[s.label] != "" {
		s.label++
	}
	return nil
}

func (s *selection) selectRoles() error {
	options, width, find := s.options, len(s.names), s.newColumnResolver()
	excluded, err := find("--exclude", options.Exclude)
	if err != nil {
		return err
	}
	if options.ID != "" {
		id, err := find("--id", []string{options.ID})
		if err != nil {
			return err
		}
		s.id, excluded = id[0], append(excluded, id[0])
	}
	if err := s.findLabel(find); err != nil {
		return err
	}
	if s.label >= 0 {
		excluded = append(excluded, s.label)
	}
	if s.features, err = find("--columns", options.Columns); err != nil {
		return err
	}
	if len(s.features) == 0 {
		isMatchedByName := options.Model != nil && len(options.Model.Names) > 0 // it may list a row index
		for i := range width {
			if s.omissionReasons[i] == "" || isMatchedByName {
				s.features = append(s.features, i)
			}
		}
	}
	dropped := make([]bool, width)
	for _, column := range excluded {
		dropped[column] = true
	}
	s.features = slices.DeleteFunc(s.features, func(column int) bool { return dropped[column] })
	if len(s.features) == 0 {
		return errors.New("no column is left as a feature; see --columns, --exclude and --id")
	}
	if options.Model != nil {
		if err := s.matchModel(options.Model, find); err != nil {
			return err
		}
	}
	isUsed := make([]bool, width)
	for _, column := range s.features {
		if isUsed[column] {
			return fmt.Errorf("--columns names %s twice", s.describe(column))
		}
		isUsed[column] = true
	}
	return nil
}

func makeDefaultNames(width int) []string {
	names := make([]string, width)
	for i := range names {
		names[i] = "x" + strconv.Itoa(i)
	}
	return names
}

// findLabel resolves options.Label as a column, or else as a file.
func (s *selection) findLabel(find columnResolver) error {
	if s.options.Label == "" {
		return nil
	}
	columns, err := find("--label", []string{s.options.Label})
	if err != nil {
		if _, fileErr := Files(s.options.Label); fileErr != nil {
			return fmt.Errorf("%w; nor is it a label file (%w)", err, fileErr)
		}
		s.hasLabelFile = true
		return nil
	}
	if s.label = columns[0]; s.label == s.id {
		return fmt.Errorf("--label and --id both name %s", s.describe(s.id))
	}
	return nil
}

func (s *selection) errNoLabel(text string) error {
	advice := "; if it is a class, rename it"
	switch strings.TrimSpace(text) {
	case "":
		advice = ""
	case notAvailable:
		advice += ", or put it in quotes and the numbers in none"
	}
	return fmt.Errorf("%s: the label %s is a missing value (drop such rows with --skip-bad-rows%s)", s.describe(s.label), delimited.QuoteCell(text), advice)
}

// selectsAll reports whether the features are all the columns, in order.
func (s *selection) selectsAll() bool {
	return len(s.features) == len(s.names) && slices.IsSorted(s.features)
}

type columnResolver func(flag string, references []string) ([]int, error)

// modelLookup replaces the flag name when a model's feature names are resolved. They are never column indexes.
const modelLookup = "the model's features"

// newColumnResolver returns a function that resolves a flag's column references: by exact name, then by name ignoring
// case and word separators, then by index.
func (s *selection) newColumnResolver() columnResolver {
	var exact, folded map[string][]int
	return func(flag string, references []string) ([]int, error) {
		if exact == nil && len(references) > 0 {
			exact, folded = map[string][]int{}, map[string][]int{}
			for i, name := range s.names {
				exact[name], folded[foldName(name)] = append(exact[name], i), append(folded[foldName(name)], i)
			}
		}
		var columns []int
		for _, name := range s.expandNames(references, flag == "--columns" || flag == "--exclude") {
			found := exact[name]
			if found == nil {
				found = folded[foldName(name)]
			}
			if found == nil && IsFormula(name) { // as CSV.Header writes it
				found = exact["'"+name]
			}
			if number, err := strconv.Atoi(name); found == nil && flag != modelLookup && err == nil && number >= 0 && number < len(s.names) {
				found = []int{number}
			}
			switch {
			case len(found) > 1 && flag != "--exclude":
				return nil, fmt.Errorf("%s: columns %d and %d are both named %q; use the index", flag, found[0], found[1], name)
			case found == nil && s.hasHeader:
				return nil, fmt.Errorf("%s: there is no column %q; the columns are %s", flag, name, formatList(s.names, delimited.QuoteCell, ", "))
			case found == nil:
				return nil, fmt.Errorf("%s: there is no column %q; without a header, the columns have the indexes 0 to %d", flag, name, len(s.names)-1)
			}
			columns = append(columns, found...)
		}
		return columns, nil
	}
}

var separatorReplacer = strings.NewReplacer(" ", "_", "-", "_", "ß", "ss")

// foldName removes the differences of letter case and word separators.
func foldName(name string) string { return separatorReplacer.Replace(strings.ToLower(name)) }

// expandNames normalizes names. If lists is true, it replaces the name of a list column by those of its elements.
func (s *selection) expandNames(names []string, lists bool) (expanded []string) {
	for _, name := range names {
		if name = norm.NFC.String(strings.TrimSpace(name)); lists && s.lists[name] != nil {
			expanded = append(expanded, s.lists[name]...)
		} else {
			expanded = append(expanded, name)
		}
	}
	return expanded
}

// getFeatureMask returns, for each column, whether it is a feature.
func (s *selection) getFeatureMask() []bool {
	result := make([]bool, len(s.names))
	for _, column := range s.features {
		result[column] = true
	}
	return result
}

// getFeatureSlots returns, for each of width columns, its index among the features, or unused.
func (s *selection) getFeatureSlots(width, unused int) []int {
	slots := slices.Repeat([]int{unused}, width)
	for slot, column := range s.features {
		slots[column] = slot
	}
	return slots
}

// describe names a column in a message.
func (s *selection) describe(column int) string {
	if s.hasHeader {
		return "column " + delimited.QuoteCell(s.names[column])
	}
	return "column " + strconv.Itoa(column)
}

// formatReference returns the name or index by which a flag can refer to a column.
func (s *selection) formatReference(column int) string {
	name := s.names[column]
	hasSpecialCharacter := strings.ContainsFunc(name, func(r rune) bool { return r == ',' || !strconv.IsPrint(r) })
	if !s.hasHeader || hasSpecialCharacter || len(name) > 60 || slices.Contains(s.names[:column], name) || slices.Contains(s.names[column+1:], name) {
		return strconv.Itoa(column)
	}
	return name
}

// formatExcludeFlag returns a shell-quoted --exclude flag for the columns that are already excluded and the given ones.
func (s *selection) formatExcludeFlag(columns ...int) string {
	const maxCount = 200
	list := slices.Clone(s.options.Exclude)
	for _, column := range columns[:min(len(columns), maxCount)] {
		list = append(list, s.formatReference(column))
	}
	return "--exclude " + shellQuote(strings.Join(list, ","))
}

// formatDropAdvice returns the flags that avoid a bad cell in a column.
func (s *selection) formatDropAdvice(column int) string {
	if len(s.features) == 1 {
		return "drop such rows with --skip-bad-rows"
	}
	return "drop the column with " + s.formatExcludeFlag(column) + ", or such rows with --skip-bad-rows"
}

var shellSafeWord = regexp.MustCompile(`^[\pL\pN_,.:/+@-]+$`)

func shellQuote(text string) string {
	if shellSafeWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// formatList joins the first 12 items, followed by "..." if there are more.
func formatList[T any](items []T, format func(T) string, separator string) string {
	const maxCount = 12
	var list []string
	for _, item := range items[:min(len(items), maxCount)] {
		list = append(list, format(item))
	}
	if len(items) > maxCount {
		list = append(list, "...")
	}
	return strings.Join(list, separator)
}
