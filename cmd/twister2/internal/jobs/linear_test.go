package jobs

import (
	"fmt"
	"image/png"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/internal/testenv"
	"github.com/twister2go/twister2/ml/linear"
	"github.com/twister2go/twister2/twister2test"
)

func TestLinearJobsOnPublicData(t *testing.T) {
	heart, cancer := testenv.Data(t, "liblinear/heart_scale"), testenv.Data(t, "uci/breast_cancer.csv")
	chdirToTempDir(t, map[string]string{"heart": readFile(t, heart), "cancer.csv": readFile(t, cancer)})
	for _, c := range []struct { // from expected/linear.json
		job          twister2.Job
		input, flags string
		objective    float64
		correct      float64
	}{
		{logregJob(), "heart", "", 94.6552242173027, 228},
		{svmJob(), "heart", "--no-intercept", 121.1347244368704, 228},
		{logregJob(), "cancer.csv", "--label diagnosis --standardize", 37.75894596187597, 562},
		{svmJob(), "cancer.csv", "--label diagnosis --standardize --no-intercept", 31.585087754593076, 563},
	} {
		r := runLinear(t, c.job, "--output model --overwrite --input "+c.input+" "+c.flags)
		if math.Abs(r.Objective-c.objective) > 1e-9 || r.Accuracy != c.correct/float64(r.Rows) || r.Stop != linear.Converged {
			t.Errorf("%s %s: %#v", c.job.Name, c.input, r)
		}
		runPredict(t, "--model model/model.json --output out --overwrite --input "+c.input)
		inputs, correctCount := strings.Split(strings.TrimSpace(readFile(t, c.input)), "\n"), 0.0
		for i, line := range strings.Fields(readFile(t, "out/predictions.csv"))[1:] {
			input, label := inputs[len(inputs)-r.Rows+i], line[strings.LastIndex(line, ",")+1:]
			if strings.HasPrefix(input, label+" ") || strings.HasSuffix(input, ","+label) {
				correctCount++
			}
		}
		if correctCount != c.correct {
			t.Errorf("%s %s: %v predictions are correct, expected %v", c.job.Name, c.input, correctCount, c.correct)
		}
	}
}

func TestPredictionsPreserveLabelSpelling(t *testing.T) {
	for _, job := range []twister2.Job{logregJob(), svmJob()} {
		var firstObjective float64
		for _, classes := range [][]string{{"0", "1"}, {"-1", "+1"}, {"1", "2"}, {"9.0", "10.0"}, {"spam", "ham"}, {"été", "b", "3"}} {
			in, expected := "size,kind\n", []string{"prediction"}
			for i := range 4 * len(classes) { // separable, and far from unit scale
				in, expected = in+fmt.Sprintf("%d,%s\n", 1e6+1000*i*(i/4+1), classes[i/4]), append(expected, classes[i/4])
			}
			chdirToTempDir(t, map[string]string{"in.csv": in})
			r := runLinear(t, job, "--input in.csv --label kind --output model")
			if firstObjective == 0 {
				firstObjective = r.Objective
			}
			if r.Stop != linear.Converged || len(classes) == 2 && math.Abs(r.Objective/firstObjective-1) > 1e-8 {
				t.Errorf("%s %q: %#v, but 0 and 1 gave %v", job.Name, classes, r, firstObjective)
			}
			if job.Name == "svm" && len(classes) > 2 {
				continue // The middle class is not linearly separable from the rest.
			}
			runPredict(t, "--model model --input in.csv --output out")
			for i, line := range strings.Fields(readFile(t, "out/predictions.csv")) {
				if actual := line[strings.LastIndex(line, ",")+1:]; actual != expected[i] {
					t.Errorf("%s %q: line %d has %q, expected %q", job.Name, classes, i, actual, expected[i])
				}
			}
		}
	}
}

func TestPredictMatchesColumnsAndPreservesRowOrder(t *testing.T) {
	chdirToTempDir(t, map[string]string{
		"train.csv": "a,y,b\n0,5,100\n1,7,400\n0,5,300\n1,7,200\n0,5,500\n1,7,600\n",
		"new.csv":   "b,note,name,a\n100,x,=p,0\n1,y,q,n/a\n600,z,r,1\n",
	})
	runLinear(t, logregJob(), "--input train.csv --label y --standardize --output logreg")
	runLinear(t, svmJob(), "--input train.csv --label y --output svm")
	runKMeans(t, 1, "--input train.csv --exclude y --standardize --k 2 --init first --output kmeans")
	const flags = " --input new.csv --skip-bad-rows --output out --overwrite"
	for model, expected := range map[string]string{"svm": "name,prediction\n\"'=p\",5\nq,\nr,7\n", "kmeans": "name,prediction\n\"'=p\",0\nq,\nr,1\n"} {
		r := runPredict(t, "--id name --model "+model+flags)
		if actual := readFile(t, "out/predictions.csv"); actual != expected || r.Rows != 2 || r.Skipped != 1 || !slices.Equal(r.Sizes, []int{1, 1}) {
			t.Errorf("%s: %q, expected %q; %#v", model, actual, expected, r)
		}
	}

	readOutput := func(path string, options dataset.TableOptions) dataset.Block {
		t.Helper()
		options.SkipBadRows = true
		block, _, err := dataset.ReadTable(t.Context(), "out/"+path, options)
		if err != nil || !slices.Equal(block.Skipped, []int{1}) {
			t.Fatalf("%s: skipped %v, error %v", path, block.Skipped, err)
		}
		return block
	}
	columns := dataset.TableOptions{ID: "name", Columns: []string{"probability_5", "probability_7", "prediction"}}
	runPredict(t, "--id name --model logreg"+flags)
	expected := readOutput("predictions.csv", columns).Data
	if expected[0] < 0.7 || expected[4] < 0.7 || math.Abs(floats.SumCompensated(expected)-14) > 1e-14 {
		t.Errorf("the probabilities and labels are %v", expected)
	}
	runPredict(t, "--id name --format parquet --model logreg"+flags)
	if actual := readOutput("predictions.parquet", columns); !slices.Equal(actual.Data, expected) || !slices.Equal(actual.IDs, []string{"=p", "q", "r"}) {
		t.Errorf("Parquet has %v, expected %v", actual, expected)
	}
	runPredict(t, "--format npy --model logreg"+flags)
	labels, p := readOutput("predictions.npy", dataset.TableOptions{}).Data, readOutput("probabilities.npy", dataset.TableOptions{}).Data
	if actual := []float64{p[0], p[1], labels[0], p[2], p[3], labels[1]}; !slices.Equal(actual, expected) {
		t.Errorf("npy has %v, expected %v", actual, expected)
	}
}

func TestLinearOutputIsReproducible(t *testing.T) {
	chdirToTempDir(t, nil)
	runAndDecode[pointsGenerator](t, generateJob(), 2, "labelled --rows 3000 --columns 6 --classes 3 --format npy --output in")
	r := twister2test.Run[linearReport](t, logregJob(), strings.Fields("--input in --label 6 --partitions 13 --standardize --output model")...)
	if r.Rows != 3000 || r.Columns != 6 || !slices.Equal(r.Classes, []string{"0", "1", "2"}) || r.Accuracy < 0.6 {
		t.Errorf("%#v", r)
	}
	twister2test.Run[predictReport](t, predictJob(), strings.Fields("--model model --input in --partitions 5 --format parquet --output out")...)
}

func TestLinearReport(t *testing.T) {
	t.Chdir(filepath.Join(testenv.Root(), "examples", "data"))
	if r := runLinear(t, svmJob(), "--input labelled.csv --label label"); r.Rows != 600 || r.Accuracy < 0.85 || r.Warning != "" {
		t.Errorf("%#v", r)
	}
	r := runLinear(t, logregJob(), "--input labelled.csv --label label --max-iterations 1")
	if !strings.Contains(r.Warning, "the optimum was not reached") {
		t.Errorf("warning %q", r.Warning)
	}
	r.Input.Columns, r.output, r.Objective, r.Accuracy = []string{"a", "b", "c", "\x1b[2J"}, "out", 250.5, 0.75
	const expected = `Input:    comma-separated text, header; left out: label (label)
Rows:     600
Columns:  4 (a, b, c, "\x1b[2J")
Classes:  3 (0, 1, 2)
Stop:     reached --max-iterations after 1 iteration, objective 250.5
Accuracy: 75.00% (450 training rows correct)
Output:   out (model.json, convergence.png)`
	if actual := r.String(); actual != expected {
		t.Errorf("the report is\n%s\nexpected\n%s", actual, expected)
	}
}

func TestSimilarLabelsWarning(t *testing.T) {
	for labels, expected := range map[string]bool{"Spam spam": true, "spam spam.": true, "spam ｓｐａｍ": true, "A a": false, "spam ham": false} {
		chdirToTempDir(t, map[string]string{"in.csv": "x,y\n1," + strings.Replace(labels, " ", "\n2,", 1)})
		if r := runLinear(t, svmJob(), "--input in.csv --label y"); strings.Contains(r.Warning, "count as two classes") != expected {
			t.Errorf("%s: warning %q", labels, r.Warning)
		}
	}
}

func TestPlotsOfDegenerateData(t *testing.T) {
	for _, in := range []string{
		"5\n", "0,0,0\n0,0,0\n", "1,2,3\n2,4,6\n3,6,9\n", "1e150,1e-300\n-1e150,3e-300\n", "1e150,1,5\n-1e150,2,5\n0,3,5\n",
		"1e15,1\n1000000000000000.125,1.0000000000000002\n", "1e17,1e100\n1e17,1e100\n", "5e-324,0,0\n0,5e-324,0\n",
	} {
		chdirToTempDir(t, map[string]string{"in.csv": in})
		runKMeans(t, 1, "--input in.csv --header no --k 1 --output out")
		for _, name := range []string{clustersFile, curveFile} {
			if _, err := png.Decode(strings.NewReader(readFile(t, "out/"+name))); err != nil {
				t.Errorf("%s of %q: %v", name, in, err)
			}
		}
	}
}

func TestProjectionUsesPrincipalComponents(t *testing.T) {
	// Relative to (1, 1, 1), the rows are at ±5 along (0.6, 0.8, 0) and at ±1 along the third column.
	rows := []float64{4, 5, 1, -2, -3, 1, 1, 1, 2, 1, 1, 0}
	v := newProjection(rows, makeNumberedNames("x", 3))
	for i, point := range v.project(rows) {
		if actual := []float64{math.Abs(point.X), math.Abs(point.Y)}; !floats.EqualApprox(actual, [][]float64{{5, 0}, {0, 1}}[i/2], 1e-9) {
			t.Errorf("row %d is at %v", i, point)
		}
	}
	if expected := "first principal component (96% of the variance)"; v.names[0] != expected {
		t.Errorf("the first axis is %q, expected %q", v.names[0], expected)
	}
}

func TestLinearJobsRejectInvalidInput(t *testing.T) {
	prices := "a,y\n"
	for i := range 3 {
		prices += fmt.Sprintf("1,%d.5\n", i)
	}
	chdirToTempDir(t, map[string]string{"in.csv": "a,y\n1,0\n3,1\n", "one.csv": "a,y\n1,p\n3,p\n", "prices.csv": prices, "other.csv": "b\n1\n"})
	runLinear(t, logregJob(), "--input in.csv --label y --output model")
	for name, cases := range map[string]map[string]string{
		"logreg": {
			"--input in.csv":                              "--label is missing",
			"--input one.csv":                             "--label is missing",
			"--input one.csv --label y":                   `one.csv: every row has the label "p"`,
			"--input prices.csv --label y":                "look like measurements",
			"--input in.csv --label y --c 0":              "--c is 0",
			"--input in.csv --label y --c NaN":            "C is NaN",
			"--input in.csv --label y --max-iterations 0": "--max-iterations is 0",
		},
		"predict": {
			"--input in.csv":                                          "--model is missing",
			"--input in.csv --model gone":                             "--model: open gone",
			"--input in.csv --model in.csv":                           "in.csv: not a kmeans, logreg or svm model",
			"--input in.csv --model model --output model --overwrite": "model.json",
			"--input other.csv --model model":                         `there is no column "a"`,
			"--input in.csv --model model --format xlsx":              "csv, npy or parquet",
			"--input in.csv --model model --format npy --id y":        "cannot store the --id column",
		},
		"generate": {"labelled --output out --classes 1": "--classes is 1", "labelled --output out --separation -1": "--separation is -1"},
	} {
		for args, expected := range cases {
			all := All()
			job := all[slices.IndexFunc(all, func(job twister2.Job) bool { return job.Name == name })]
			if _, err := runJob(t, job, 1, args); err == nil || !strings.Contains(err.Error(), expected) {
				t.Errorf("%s %s: error %v, expected one containing %q", job.Name, args, err, expected)
			}
		}
	}
}
