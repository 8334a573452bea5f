package jobs

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/twister2test"
)

func asciiFields(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n\v\f\r", r) })
}

func TestWordcountMatchesSequentialCount(t *testing.T) {
	chdirToTempDir(t, nil)
	twister2test.Run[textGenerator](t, generateJob(), "text", "--words", "400000", "--vocabulary", "5000", "--output", "text")
	for name, text := range map[string]string{
		"_SUCCESS": "skipped", ".a.crc": "skipped", "empty.txt": "",
		"odd.txt":  "\ufeffcafé a,\"b\" \r\nnon\u00a0breaking",
		"line.txt": strings.Repeat("one long line ", 400_000),
	} {
		if err := os.WriteFile(filepath.Join("text", name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expected := map[string]int{"café": 1, `a,"b"`: 1, "non\u00a0breaking": 1, "one": 400_000, "long": 400_000, "line": 400_000}
	for _, word := range asciiFields(readFile(t, "text/part-00000.txt")) {
		expected[word]++
	}

	result := twister2test.Run[wordcountResult](t, wordcountJob(), "--input", "text", "--output", "counts", "--partitions", "3")
	actual := map[string]int{}
	for _, part := range readParts(t, "counts") {
		rows, err := csv.NewReader(strings.NewReader(part)).ReadAll()
		if err != nil || !slices.Equal(rows[0], []string{"word", "count"}) {
			t.Fatalf("a part starts with %.20q (%v)", part, err)
		}
		for _, row := range rows[1:] {
			n, _ := strconv.Atoi(row[1])
			actual[row[0]] += n
		}
	}
	mostFrequent := slices.SortedStableFunc(slices.Values(slices.Sorted(maps.Keys(expected))), func(a, b string) int { return expected[b] - expected[a] })
	if !maps.Equal(actual, expected) || result.Words != 1_600_003 || result.Distinct != len(expected) || len(result.Top) != 10 {
		t.Fatalf("%d words in the output and %d expected, with the result %+v", len(actual), len(expected), result)
	}
	for i, top := range result.Top {
		if top != (wordCount{mostFrequent[i], expected[mostFrequent[i]]}) {
			t.Errorf("word %d is %v, expected %q", i, top, mostFrequent[i])
		}
	}
}

func TestTerasortIsCompleteAndBalancedForSkewedKeys(t *testing.T) {
	chdirToTempDir(t, nil)
	const recordCount, partCount = 24 * (samplesPerPart*5 + 1), 5
	twister2test.Run[recordsGenerator](t, generateJob(), "records", "--records", fmt.Sprint(recordCount), "--output", "records")
	compareKeys := func(a, b []byte) int { return bytes.Compare(a[:recordKeySize], b[:recordKeySize]) }
	for name, modifyKeys := range map[string]func(records [][]byte){
		"random": func([][]byte) {},
		"sorted": func(records [][]byte) { slices.SortFunc(records, compareKeys) },
		"equal": func(records [][]byte) {
			for _, record := range records {
				clear(record[:recordKeySize])
			}
		},
		"periodic": func(records [][]byte) {
			for i, record := range records {
				record[0] = byte(i % 24)
			}
		},
		"mostly-equal": func(records [][]byte) {
			for _, record := range records {
				if record[50]%10 != 0 {
					copy(record, "AAAAAAAAAA")
				}
			}
		},
	} {
		records := slices.Collect(slices.Chunk([]byte(readFile(t, "records/part-00000")), recordSize))
		modifyKeys(records)
		if err := os.WriteFile(name, slices.Concat(records...), 0o600); err != nil {
			t.Fatal(err)
		}
		args := fmt.Sprintf("--input %s --output out --overwrite --partitions %d", name, partCount)
		if _, err := runJob(t, terasortJob(), 1, args); err != nil {
			t.Fatal(err)
		}
		inMemoryParts := readParts(t, "out")
		result, err := twister2.Run(t.Context(), terasortJob(), twister2.Options{
			Workers: 3, Args: strings.Fields(args), Set: map[string]string{"memory": "1MiB"}, Home: t.TempDir(), Stderr: io.Discard,
		})
		if err != nil || result.Counters["bytes.spilled"] == 0 || !slices.Equal(readParts(t, "out"), inMemoryParts) {
			t.Fatalf("%s: with %d bytes spilled the output differs (%v)", name, result.Counters["bytes.spilled"], err)
		}
		actual := slices.Collect(slices.Chunk([]byte(strings.Join(inMemoryParts, "")), recordSize))
		isSorted := slices.IsSortedFunc(actual, compareKeys)
		slices.SortFunc(actual, bytes.Compare)
		slices.SortFunc(records, bytes.Compare)
		largest := len(slices.MaxFunc(inMemoryParts, func(a, b string) int { return len(a) - len(b) })) / recordSize
		if !isSorted || !slices.EqualFunc(actual, records, bytes.Equal) || largest > recordCount/partCount*5/4 {
			t.Errorf("%s: %d records, in order: %v, with %d in the largest part", name, len(actual), isSorted, largest)
		}
	}
}

func TestShuffleJobsRejectBadInputWithoutOutput(t *testing.T) {
	files := map[string]string{"short": strings.Repeat("x", 250), "blank": " \n\n", "empty": "", "large": strings.Repeat("x", 4e6)}
	chdirToTempDir(t, files)
	for _, c := range []struct {
		job             twister2.Job
		input, expected string
	}{
		{terasortJob(), "short", "short"},
		{terasortJob(), "empty", "empty"},
		{terasortJob(), "large", "nowhere: no such file or directory"},
		{wordcountJob(), "blank", "blank"},
		{wordcountJob(), "missing", "missing"},
	} {
		_, err := twister2.Run(t.Context(), c.job, twister2.Options{
			Workers: 2, Args: []string{"--input", c.input, "--output", "out"}, Home: t.TempDir(), Stderr: io.Discard,
			Set: map[string]string{"memory": "1MiB", "scratch.dir": "nowhere"},
		})
		if entries, _ := os.ReadDir("."); !strings.Contains(fmt.Sprint(err), c.expected) || len(entries) != len(files) {
			t.Errorf("%s of %s: error %v, with %d leftover files", c.job.Name, c.input, err, len(entries)-len(files))
		}
	}
}

func TestIterativeGivesEachSinkAThousandStrings(t *testing.T) {
	if actual := twister2test.Run[iterativeResult](t, iterativeJob()); actual.Iterations != 10 || !slices.Equal(actual.Partitions, []int{1000, 1000, 1000, 1000}) {
		t.Errorf("%+v", actual)
	}
}

func TestCollectivesVerifyEveryEdge(t *testing.T) {
	t.Parallel()
	for op := range benchmarkBuilders() {
		for _, size := range []string{"8", "200008"} {
			t.Run(op+"/"+size, func(t *testing.T) {
				t.Parallel()
				if actual := twister2test.Run[collectivesResult](t, collectivesJob(), "--op", op, "--bytes", size, "--iterations", "3", "--tasks", "5"); !actual.Verified {
					t.Errorf("%+v", actual)
				}
			})
		}
	}
}

func TestCollectivesVerifyEveryCommunicatorOperation(t *testing.T) {
	for op := range inTaskOperations() {
		for _, size := range []string{"8", "400000"} {
			if actual := twister2test.Run[collectivesResult](t, collectivesJob(), "--in-task", "--op", op, "--bytes", size, "--iterations", "3", "--tasks", "5"); !actual.Verified {
				t.Errorf("%s of %s bytes was not verified", op, size)
			}
		}
	}
}

func TestCollectivesDetectIncorrectSum(t *testing.T) {
	benchmark := &collectiveBenchmark{senderCount: 2, vectorLength: 3}
	if benchmark.checkSum([]float64{1, 3, 5}, 0) != nil || benchmark.checkSum([]float64{1, 4, 5}, 0) == nil || benchmark.checkSum([]float64{1, 3}, 0) == nil {
		t.Error("checkSum must accept only the correct sum")
	}
}

func TestWordcountEscapesFormulas(t *testing.T) {
	chdirToTempDir(t, map[string]string{"text": "=A1 -3 plain"})
	var log strings.Builder
	_, err := twister2.Run(t.Context(), wordcountJob(), twister2.Options{Args: []string{"--input", "text", "--output", "out"}, Home: t.TempDir(), Stderr: &log})
	if actual := strings.Join(readParts(t, "out"), ""); err != nil || actual != "word,count\n-3,1\n\"'=A1\",1\nplain,1\n" || !strings.Contains(log.String(), "words=1") {
		t.Errorf("the output is %q, with the log %q (%v)", actual, log.String(), err)
	}
}

func TestTerasortRejectsMisalignedLines(t *testing.T) {
	line := strings.Repeat("x", recordSize-1) + "\n"
	chdirToTempDir(t, map[string]string{
		"crlf":   strings.Repeat(strings.Replace(line, "\n", "\r\n", 1), recordSize),
		"uneven": strings.Repeat(line, 300) + " " + line + line + line[1:],
		"good":   line + line[2:] + "\n\n" + "\n\x00" + line[2:recordSize-1] + "x" + strings.Repeat("x", recordSize),
	})
	for name, expected := range map[string]string{"crlf": "crlf: record 2 is text with a line end inside", "uneven": "uneven: record 302 is", "good": "<nil>"} {
		if _, err := runJob(t, terasortJob(), 2, "--input "+name); !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("%s: error %v", name, err)
		}
	}
}

func TestTerasortSkipsMarkerFilesAndRejectsOtherFiles(t *testing.T) {
	a, b := strings.Repeat("a", recordSize), strings.Repeat("b", recordSize)
	chdirToTempDir(t, map[string]string{"part-0": b, "part-1": "", "part-2": a, "_SUCCESS": "x", ".part-0.crc": "x", "part-2.crc": "x"})
	if _, err := runJob(t, terasortJob(), 3, "--input . --output _out"); err != nil || strings.Join(readParts(t, "_out"), "") != a+b {
		t.Errorf("the output is %q (%v)", readParts(t, "_out"), err)
	}
	if err := os.WriteFile("notes.txt", []byte("no record"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := runJob(t, terasortJob(), 3, "--input ."); !strings.Contains(fmt.Sprint(err), "notes.txt: the file has 9 bytes") {
		t.Errorf("error %v", err)
	}
}
