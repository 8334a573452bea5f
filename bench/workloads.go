package main

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A workload is one computation that both twister2 and the peers run.
type workload struct {
	name         string
	target       []float64 // the target speedup of each layout; may be shorter than layouts
	layouts      []layout
	job          []string                 // the job name and arguments
	seconds      func(*jobResult) float64 // extracts the compared time
	peers        []peer
	checkResults func(*jobResult, *peerReport) error // compares twister2's result with a peer's
}

// A peer is another system's implementation of a workload. args and env are passed to the peer script.
// Without args, seconds returns a published figure.
type peer struct {
	name, args string
	seconds    func(*peerReport) float64
	env        []string
}

var (
	twoWorkers        = []layout{{workers: 2, threads: 1}}
	twoThreads        = []layout{{workers: 1, threads: 2}}
	bothLayouts       = slices.Concat(twoThreads, twoWorkers)
	withAndWithoutTLS = slices.Concat(twoWorkers, []layout{{workers: 2, threads: 1, usesTLS: true}})
)

func wallTime(r *jobResult) float64           { return r.wallSeconds }
func computeTime(r *jobResult) float64        { return r.Seconds["compute"] }
func timePerIteration(r *jobResult) float64   { return computeTime(r) / float64(r.Result.Iterations) }
func medianOpTime(r *jobResult) float64       { return r.Seconds["median_op"] }
func loadTime(r *jobResult) float64           { return r.Seconds["load"] }
func peerLoadTime(r *peerReport) float64      { return r.Load }
func peerIterationTime(r *peerReport) float64 { return r.Steady["s_per_iteration"] }
func peerTotalTime(r *peerReport) float64     { return r.Total }

// steadyTime returns a function that reads a peer's steady-state metric name and multiplies it by unit to get seconds.
func steadyTime(name string, unit float64) func(*peerReport) float64 {
	return func(r *peerReport) float64 { return r.Steady[name] * unit }
}

// checkClose returns an error unless actual equals expected within a relative tolerance.
func checkClose(name string, actual, expected, tolerance float64) error {
	if !(math.Abs(actual-expected) <= tolerance*math.Abs(expected)) {
		return fmt.Errorf("%s is %v, expected %v", name, actual, expected)
	}
	return nil
}

// expandArgs splits line into arguments, and replaces DATA with the input directory and OUT with the output
// directory. replacements holds additional old, new pairs.
func (r *runner) expandArgs(line string, replacements ...string) []string {
	args, replacer := strings.Fields(line), strings.NewReplacer(append(replacements, "DATA", r.dataDir, "OUT", r.outputDir())...)
	for i, arg := range args {
		args[i] = replacer.Replace(arg)
	}
	return args
}

func (r *runner) workloads() []workload {
	iteration, pass := peerIterationTime, steadyTime("s_per_pass", 1)
	const fixedIterations = " --init first --max-iterations 20 --tolerance 0"
	kmeansWorkload := func(name, shape string, rows, columns, k int, target ...float64) workload {
		return workload{
			"k-means " + name + ", per iteration", target, bothLayouts, r.expandArgs(fmt.Sprintf("kmeans --input DATA/kmeans_%dx%d.npy --k %d", rows, columns, k) + fixedIterations), timePerIteration,
			[]peer{{"scikit-learn", "single_node kmeans --shape " + shape, iteration, nil}, {"mpi4py", "mpi kmeans --shape " + shape, iteration, nil}}, checkInertia,
		}
	}
	return append(r.listMPIWorkloads(), []workload{
		{"start-up: one iteration, whole process", []float64{5}, twoWorkers, r.expandArgs("iterative --iterations 1"), wallTime,
			[]peer{{"mpi4py", "mpi iterate", peerTotalTime, nil}}, checkStringCount},
		{"iterative, per iteration", []float64{5}, withAndWithoutTLS, r.expandArgs("iterative --iterations 10000"), timePerIteration,
			[]peer{{"mpi4py", "mpi iterate", iteration, nil}}, checkStringCount},
		{"allreduce of 8 B, against Ray", nil, twoWorkers, r.expandArgs("collectives --bytes 8 --iterations 20000"), medianOpTime,
			[]peer{{"Ray's compiled graph", "ray allreduce --variant compiled", steadyTime("us_per_op_8B", 1e-6), nil}}, checkVerified},
		kmeansWorkload("1M x 32, k = 64", "medium", 1_000_000, 32, 64, 3, 2.6),
		kmeansWorkload("200k x 128, k = 256", "wide", 200_000, 128, 256, 3, 2.6),
		kmeansWorkload("2M x 2, k = 16", "narrow", 2_000_000, 2, 16, 3, 2.6),
		kmeansWorkload("20k x 16, k = 8", "small", 20_000, 16, 8, 3),
		{"k-means from 627 MB of CSV, whole process", []float64{3, 2.6}, bothLayouts, r.expandArgs("kmeans --input DATA/kmeans_1000000x32.csv --k 64" + fixedIterations), wallTime,
			[]peer{{"pandas and scikit-learn", "single_node kmeans --variant csv", peerTotalTime, nil}}, checkInertia},
		{"loading 627 MB of CSV", nil, twoThreads, r.expandArgs("kmeans --input DATA/kmeans_1000000x32.csv --k 64" + fixedIterations), loadTime,
			[]peer{{"pandas with pyarrow", "single_node kmeans --variant csv", peerLoadTime, nil}}, checkInertia},
		{"loading 256 MB of npy", nil, twoThreads, r.expandArgs("kmeans --input DATA/kmeans_1000000x32.npy --k 64" + fixedIterations), loadTime,
			[]peer{{"NumPy", "single_node kmeans", peerLoadTime, nil}}, checkInertia},
		{"logistic regression 1M x 64", []float64{4, 3.5}, bothLayouts, r.expandArgs("logreg --input DATA/logreg_x.npy --label DATA/logreg_y.npy --c 0.01 --tolerance 1e-10"), computeTime,
			[]peer{{"scikit-learn", "single_node logreg", steadyTime("fit_s", 1), nil}}, checkObjective},
		{"PageRank, 10M edges, per iteration", []float64{3, 2.4}, bothLayouts, append(r.expandArgs("pagerank --input DATA/edges.txt --max-iterations 20 --tolerance 0 --vertices"), r.writeVertexFile(1_000_000)), timePerIteration,
			[]peer{{"SciPy", "single_node pagerank", iteration, nil}}, checkRanks},
		{"word count of 200 MB, whole process", []float64{9, 9}, bothLayouts, r.expandArgs("wordcount --input DATA/words.txt --output OUT"), wallTime,
			[]peer{{"Spark, a warm pass", "spark wordcount", pass, nil}}, checkWordCounts},
		{"sort of 500 MB, whole process", []float64{4, 4}, bothLayouts, r.expandArgs("terasort --input DATA/records.txt --output OUT"), wallTime,
			[]peer{{"Spark, a warm pass", "spark terasort", pass, nil}}, r.checkOutputDigest},
		{"tasklets, per tasklet", []float64{200}, twoWorkers, r.expandArgs(fmt.Sprint("addone --tasklets ", taskletCount)), func(r *jobResult) float64 { return r.Seconds["tasklets"] / taskletCount },
			[]peer{{"Ray", "ray tasklets", func(r *peerReport) float64 { return 1 / r.Steady["tasks_per_s"] }, nil}}, checkSum},
		{"one tasklet's round trip", []float64{20}, twoWorkers, r.expandArgs(fmt.Sprint("addone --tasklets ", taskletCount)), func(r *jobResult) float64 { return r.Seconds["round_trip"] },
			[]peer{{"Ray", "ray tasklets", steadyTime("round_trip_us", 1e-6), nil}}, checkSum},
	}...)
}

// writeVertexFile writes the vertex IDs below vertexCount, which include the peer's isolated vertices,
// and returns the file's path. After a write error the job fails on the missing file.
func (r *runner) writeVertexFile(vertexCount int) string {
	var text []byte
	for v := range int64(vertexCount) {
		text = append(strconv.AppendInt(text, v, 10), '\n')
	}
	path := filepath.Join(r.scratchDir, "vertices.txt")
	_ = os.WriteFile(path, text, 0o600)
	return path
}

func checkStringCount(result *jobResult, reference *peerReport) error {
	stringCount := 0
	for _, n := range result.Result.Partitions {
		stringCount += n
	}
	return checkClose("the number of strings", float64(stringCount), float64(reference.Checksum.Strings), 0)
}

// taskletCount is larger than the peer's count, which twister2 would finish in milliseconds.
const taskletCount = 1_000_000

func checkSum(result *jobResult, _ *peerReport) error {
	return checkClose("the sum", result.Result.Sum, taskletCount*(taskletCount+1)/2, 0)
}

func checkVerified(result *jobResult, _ *peerReport) error {
	if !result.Result.Verified {
		return errors.New("the job did not verify its result")
	}
	return nil
}

func checkInertia(result *jobResult, reference *peerReport) error {
	return checkClose("the inertia", result.Result.Inertia, reference.Checksum.Inertia, 1e-9)
}

// checkObjective checks that twister2's objective is close to the peer's and not higher.
// The peer's objective is scaled by 1/(C*rows).
func checkObjective(result *jobResult, reference *peerReport) error {
	objective := result.Result.Objective / (0.01 * 1_000_000)
	return errors.Join(checkClose("the objective", objective, reference.Checksum.Objective, 1e-6),
		checkClose("the objective", max(objective, reference.Checksum.Objective), reference.Checksum.Objective, 1e-12))
}

func checkRanks(result *jobResult, reference *peerReport) (err error) {
	for i, top := range reference.Checksum.Top {
		rank, _ := strconv.ParseFloat(string(top[1]), 64)
		err = errors.Join(err, checkClose("a top rank", result.Result.Top[i].Rank, rank, 1e-9))
	}
	return err
}

func checkWordCounts(result *jobResult, reference *peerReport) error {
	return errors.Join(checkClose("the number of words", float64(result.Result.Words), float64(reference.Checksum.Words), 0),
		checkClose("the number of distinct words", float64(result.Result.Distinct), float64(reference.Checksum.Distinct), 0))
}

func (r *runner) checkOutputDigest(_ *jobResult, reference *peerReport) error {
	digest := sha256.New()
	parts, _ := filepath.Glob(filepath.Join(r.outputDir(), "part-*"))
	for _, part := range parts {
		content, err := os.ReadFile(part)
		if err != nil {
			return err
		}
		digest.Write(content)
	}
	if actual := hex.EncodeToString(digest.Sum(nil)); actual != reference.Checksum.SHA256 {
		return fmt.Errorf("the output's SHA-256 is %s, expected %s", actual, reference.Checksum.SHA256)
	}
	return nil
}
