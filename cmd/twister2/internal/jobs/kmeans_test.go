package jobs

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/config"
	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/history"
	"github.com/twister2go/twister2/internal/controlplane/submit"
	"github.com/twister2go/twister2/internal/testenv"
	"github.com/twister2go/twister2/ml/kmeans"
)

func TestKMeansOnIris(t *testing.T) {
	iris := readFile(t, testenv.Data(t, "uci/iris.csv"))
	lines := strings.SplitAfter(iris, "\n")
	chdirToTempDir(t, map[string]string{
		"iris.csv":      iris,
		"rows.csv":      lines[0] + lines[1] + lines[51] + lines[101],
		"bare.csv":      "5.1,3.5,1.4,0.2\n7.0,3.2,4.7,1.4\n6.3,3.3,6.0,2.5\n",
		"reordered.csv": "petal_width,sepal_length,sepal_width,petal_length\n0.2,5.1,3.5,1.4\n1.4,7.0,3.2,4.7\n2.5,6.3,3.3,6.0\n",
	})
	for _, initArg := range []string{"rows.csv --k 3", "bare.csv", "reordered.csv"} {
		// From expected/kmeans.json, which agrees with scikit-learn.
		r := runKMeans(t, 2, "--input iris.csv --exclude species --init "+initArg)
		if math.Abs(r.Inertia-78.85144142614601) > 1e-11 || !slices.Equal(r.Sizes, []int{50, 62, 38}) ||
			r.Rows != 150 || r.Columns != 4 || r.Iterations != 4 || r.Stop != kmeans.Converged || r.Warning != "" {
			t.Errorf("--init %s: %#v", initArg, r)
		}
	}
}

func TestKMeansOutput(t *testing.T) {
	chdirToTempDir(t, map[string]string{"in.csv": "name,a,b\n=p,1,10\nq,9,40\nr,n/a,0\ns,2,20\nt,10,50\n"})
	r := runKMeans(t, 2, "--input in.csv --id name --skip-bad-rows --k 2 --init first --max-iterations 5 --tolerance 0 --output out")
	if r.Rows != 4 || r.Skipped != 1 || r.Inertia != 101 || r.Iterations != 5 || r.Stop != kmeans.MaxIterations {
		t.Errorf("%#v", r)
	}
	for name, expected := range map[string]string{"centers.csv": "a,b\n1.5,15\n9.5,45\n", "labels.csv": "name,label\n\"'=p\",0\nq,1\nr,\ns,0\nt,1\n"} {
		if actual := readFile(t, "out/"+name); actual != expected {
			t.Errorf("%s is %q, expected %q", name, actual, expected)
		}
	}
	if r := runKMeans(t, 1, "--input in.csv --exclude name --skip-bad-rows --init out/centers.csv --output again"); r.Iterations != 1 {
		t.Errorf("%d iterations from the final centres, expected 1", r.Iterations)
	}
	if actual, expected := readFile(t, "again/labels.csv"), "label\n0\n1\n\"\"\n0\n1\n"; actual != expected {
		t.Errorf("labels.csv is %q, expected %q", actual, expected)
	}
}

func TestLabelsOfALongPartition(t *testing.T) {
	const pairs = 40_000
	chdirToTempDir(t, map[string]string{"in.csv": "a\n" + strings.Repeat("1\n9\n", pairs)})
	runKMeans(t, 1, "--input in.csv --partitions 1 --k 2 --init first --output out")
	if actual := readFile(t, "out/labels.csv"); actual != "label\n"+strings.Repeat("0\n1\n", pairs) {
		t.Errorf("labels.csv has %d bytes, which differ from the expected labels", len(actual))
	}
}

func TestKMeansStandardized(t *testing.T) {
	// Without standardization, the second column would determine the clusters.
	chdirToTempDir(t, map[string]string{
		"in.csv":    "0,100,7\n1,400,7\n0,300,7\n1,200,7\n0,500,7\n1,600,7\n",
		"start.csv": "0,300,7\n1,400,7\n",
	})
	r := runKMeans(t, 1, "--input in.csv --standardize --init start.csv --output out")
	model, err := kmeans.ReadModel(strings.NewReader(readFile(t, "out/model.json")))
	if err != nil {
		t.Fatal(err)
	}
	if !floats.EqualApprox(slices.Concat(model.Centers...), []float64{0, 300, 7, 1, 400, 7}, 1e-12) || math.Abs(r.Inertia-192.0/35) > 1e-12 {
		t.Errorf("centres %v, inertia %v", model.Centers, r.Inertia)
	}
	rows, _, err := dataset.ReadTable(t.Context(), "in.csv", dataset.TableOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if labels, err := model.Predict(rows.Dense()); err != nil || !slices.Equal(labels, []int32{0, 1, 0, 1, 0, 1}) {
		t.Errorf("the model predicts %v, error %v", labels, err)
	}
}

func TestKMeansIsReproducibleAcrossWorkersAndResumes(t *testing.T) {
	chdirToTempDir(t, nil)
	if _, err := runJob(t, generateJob(), 2, "points --rows 3000 --columns 5 --clusters 9 --spread 1 --output in"); err != nil {
		t.Fatal(err)
	}
	const args = "--input in --partitions 13 --standardize --k 6 --restarts 2 --max-iterations 4 --tolerance 0 --output out --overwrite"
	var expected string
	compare := func(name string, result []byte) {
		t.Helper()
		actual := string(result) + readFile(t, "out/model.json") + readFile(t, "out/centers.csv") + readFile(t, "out/labels.csv") +
			readFile(t, "out/clusters.png") + readFile(t, "out/convergence.png")
		if expected = cmp.Or(expected, actual); actual != expected {
			t.Errorf("the output %s differs from that of one worker", name)
		}
	}
	for _, workers := range []int{1, 2, 3, 7} {
		result, err := runJob(t, kmeansJob(), workers, args)
		if err != nil {
			t.Fatal(err)
		}
		compare(fmt.Sprint("of ", workers, " workers"), result.Value)
	}

	// Each attempt is suspended after three steps, and the next uses a different worker count.
	home := t.TempDir()
	for attempt := range 10 {
		run, err := submit.Submission{
			Type: "local", Home: home, Name: "resumed", Set: config.Values{"workers": fmt.Sprint(1 + attempt%3)},
			Job: submit.Job(kmeansJob()), Args: strings.Fields(args), Audit: true, SuspendAt: 3, Stdout: io.Discard, Stderr: io.Discard,
		}.Run(t.Context())
		if err == nil && attempt > 1 {
			compare("of a resumed run", run.Summary().Result)
			return
		}
		if run == nil || run.Summary().Status != history.Suspended {
			t.Fatalf("attempt %d was not suspended: %v", attempt, err)
		}
	}
	t.Error("the resumed run did not finish")
}

func TestKMeansReport(t *testing.T) {
	chdirToTempDir(t, map[string]string{"in.csv": "0\n0\n0\n5\n"})
	r := runKMeans(t, 1, "--input in.csv --k 3")
	if !strings.Contains(r.Warning, "too few distinct points: the input has 2") {
		t.Errorf("warning %q", r.Warning)
	}
	r.output = formatOutput("out", "", modelFile, centersFile, "labels.csv")
	const expected = `Input:    comma-separated text, no header
Rows:     4
Columns:  1 (x0)
Stop:     converged after 1 iteration
Inertia:  0
Sizes:    3 1 0
Output:   out (model.json, centers.csv, labels.csv)`
	if actual := r.String(); actual != expected {
		t.Errorf("the report is\n%s\nexpected\n%s", actual, expected)
	}
}

func TestKMeansRejectsInvalidInput(t *testing.T) {
	files := map[string]string{
		"good.csv": "a,b\n1,2\n3,5\n", "empty.csv": "", "ragged.csv": "a,b\n1,2\n3\n", "text.csv": "a,b\n1,2\n3,x\n",
		"nan.csv": "a,b\n1,2\nNaN,4\n", "bad.csv": "a,b\n1,NaN\n", "huge.csv": "1e200\n-1e200\n", "other.csv": "c,d\n1,2\n",
	}
	chdirToTempDir(t, files)
	for args, expected := range map[string]string{
		"--k 1":                                            "--input is missing",
		"--input good.csv":                                 "--k is missing",
		"--input good.csv --k -1":                          "from 1 to 100000",
		"--input good.csv --k 100001":                      "from 1 to 100000",
		"--input good.csv --k 3":                           "good.csv: k is 3, but there are only 2 rows",
		"--input good.csv --k 1 --restarts 0":              "--restarts is 0",
		"--input good.csv --k 1 --restarts 2 --init first": "restarts need k-means++",
		"--input good.csv --k 1 --max-iterations 0":        "--max-iterations is 0",
		"--input good.csv --k 1 --tolerance -1":            "tolerance is -1",
		"--input good.csv --k 1 --init random":             "--init takes k-means++, first or a file",
		"--input good.csv --k 1 --init good.csv":           "the number of centres is 2",
		"--input good.csv --init huge.csv":                 "huge.csv: the centres have 1 columns",
		"--input good.csv --init other.csv":                "other.csv",
		"--input good.csv --k 1 --output .":                "exists",
		"--input missing.csv --k 1":                        "missing.csv",
		"--input empty.csv --k 1":                          "empty.csv",
		"--input ragged.csv --k 1":                         "ragged.csv:3",
		"--input text.csv --k 1":                           `text.csv:3: column "b"`,
		"--input nan.csv --k 1":                            `nan.csv:3: column "a"`,
		"--input bad.csv --k 1 --skip-bad-rows":            "bad.csv",
		"--input huge.csv --k 1":                           "too large for a float64",
		"--input huge.csv --k 1 --standardize":             `column "x0": its variance is too large`,
	} {
		if !strings.Contains(args, "--output") {
			args += " --output out"
		}
		if _, err := runJob(t, kmeansJob(), 2, args); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: error %v, expected one containing %q", args, err, expected)
		}
		if entries, _ := filepath.Glob("*"); !slices.Equal(entries, slices.Sorted(maps.Keys(files))) {
			t.Fatalf("%s: the directory contains %v", args, entries)
		}
	}
}

func TestTableFlagsDoNotCarryOverToTheNextRun(t *testing.T) {
	chdirToTempDir(t, map[string]string{"a.csv": "name,x,y,z\na,1,2,3\nb,4,5,6\n", "b.csv": "u,v\n1,2\n3,5\n"})
	job := kmeansJob()
	for _, args := range []string{"--input a.csv --k 1 --id name --exclude z --partitions 2", "--input b.csv --k 1"} {
		if _, err := runJob(t, job, 1, args); err != nil {
			t.Errorf("%s: %v", args, err)
		}
	}
}

func TestKMeansStartsFromAModel(t *testing.T) {
	chdirToTempDir(t, map[string]string{"in.csv": "a,b\n1,10\n2,20\n9,40\n10,50\n"})
	runKMeans(t, 1, "--input in.csv --k 2 --init first --output out")
	for _, initArg := range []string{"out", "out/model.json"} {
		runKMeans(t, 2, "--input in.csv --columns b,a --max-iterations 1 --output again --overwrite --init "+initArg)
		if actual, expected := readFile(t, "again/centers.csv"), "b,a\n15,1.5\n45,9.5\n"; actual != expected {
			t.Errorf("--init %s gives %q, expected %q", initArg, actual, expected)
		}
	}
}

func TestChangedCentersPreventResume(t *testing.T) {
	chdirToTempDir(t, map[string]string{"in.csv": "1\n2\n9\n", "start.csv": "1\n9\n"})
	attempt := submit.Submission{
		Type: "local", Home: t.TempDir(), Name: "resumed", Job: submit.Job(kmeansJob()),
		Args: strings.Fields("--input in.csv --init start.csv --tolerance 0"), SuspendAt: 3, Stdout: io.Discard, Stderr: io.Discard,
	}
	if run, err := attempt.Run(t.Context()); run == nil || run.Summary().Status != history.Suspended {
		t.Fatalf("the run was not suspended: %v", err)
	}
	if err := os.WriteFile("start.csv", []byte("1\n2.5\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := attempt.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "start.csv") {
		t.Errorf("error %v, expected one that names start.csv", err)
	}
}

func TestEscapedFormulasAreReportedOnce(t *testing.T) {
	for id, expected := range map[string]int{"-ve": 1, "-": 0} {
		chdirToTempDir(t, map[string]string{"in.csv": "n,v\np,1\n" + id + ",2\n" + id + ",9\n"})
		var log strings.Builder
		_, err := twister2.Run(t.Context(), kmeansJob(), twister2.Options{
			Workers: 2, Args: strings.Fields("--input in.csv --id n --k 2 --partitions 3 --output out"), Home: t.TempDir(), Stdout: io.Discard, Stderr: &log,
		})
		if actual := strings.Count(log.String(), "--format parquet"); actual != expected || err != nil {
			t.Errorf("%s: %d warnings, expected %d: %v\n%s", id, actual, expected, err, &log)
		}
	}
}

func TestShortCurveUsesLinearScale(t *testing.T) {
	points, logarithmic := convergenceCurve{firstIteration: 1, values: []float64{4, 1e-30}, noiseFloor: 1e-20}.points()
	if fmt.Sprint(points) != "[{1 4} {2 0}]" || logarithmic {
		t.Errorf("points %v, logarithmic: %v", points, logarithmic)
	}
}
