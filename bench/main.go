// Bench times twister2 against other systems (peers), checks that their results agree, and prints the speedups:
//
//	make bench
//	go run ./bench -only k-means -rounds 5
//	go run ./bench -scale
//	go run ./bench -history
//
// docs/performance.md describes the workloads. Run it on an idle machine.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

func main() {
	log.SetFlags(0)
	cacheDir, _ := os.UserCacheDir()
	var r runner
	flag.StringVar(&r.binary, "binary", "build/twister2", "the twister2 `command`")
	flag.StringVar(&r.peerScript, "peers", "../shared/peers/run", "the `script` that runs a peer; without it only twister2 is timed")
	flag.StringVar(&r.dataDir, "data", filepath.Join(cacheDir, "twister2-peers-data"), "the `directory` of the peers' inputs")
	rowFilter := flag.String("only", "", "run only the rows that match this `regexp`")
	rounds := flag.Int("rounds", 3, "how many times to run each system per row; the medians are compared")
	scale := flag.Bool("scale", false, "instead of comparing with peers, run each job at two input sizes; needs 21 GB in $TMPDIR")
	flag.BoolVar(&r.history, "history", false, "instead of comparing with peers, measure the overhead, size and read latency of history")
	flag.Parse()
	pattern, err := regexp.Compile(*rowFilter)
	if err == nil {
		err = r.runAll(pattern, max(*rounds, 1), *scale)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (r *runner) runAll(rowFilter *regexp.Regexp, rounds int, scale bool) (err error) {
	if r.scratchDir, err = os.MkdirTemp("", "twister2-bench"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(r.scratchDir) }()
	if r.history {
		return r.benchmarkHistory(rounds)
	}
	if scale {
		return r.benchmarkScaling(rowFilter, rounds)
	}
	if _, err := os.Stat(r.peerScript); err != nil {
		r.peerScript = ""
	}
	fmt.Println("| Workload | Workers x threads | twister2 | Fastest peer | Its time | Ratio | Target |\n|---|---|---|---|---|---|---|")
	for _, w := range r.workloads() {
		if !rowFilter.MatchString(w.name) {
			continue
		}
		if err := r.compareWithPeers(w, rounds); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}

// compareWithPeers prints one row per layout of w. It interleaves twister2 and the peers, so that
// drift in machine speed affects both.
func (r *runner) compareWithPeers(w workload, rounds int) error {
	ownSeconds, peerSeconds := make([][]float64, len(w.layouts)), make([][]float64, len(w.peers))
	for range rounds {
		var lastResult *jobResult
		for i, layout := range w.layouts {
			var err error
			if lastResult, err = r.submit(layout, w.job); err != nil {
				return err
			}
			ownSeconds[i] = append(ownSeconds[i], w.seconds(lastResult))
		}
		for i, p := range w.peers {
			if p.args == "" {
				peerSeconds[i] = append(peerSeconds[i], p.seconds(nil))
				continue
			}
			if r.peerScript == "" {
				break
			}
			report, err := r.runPeer(p)
			if err != nil {
				return err
			}
			if err := w.checkResults(lastResult, report); err != nil {
				return fmt.Errorf("the results of twister2 and %s differ: %w", p.name, err)
			}
			peerSeconds[i] = append(peerSeconds[i], p.seconds(report))
		}
	}
	fastestPeer, bestSeconds := "", 0.0
	for i, durations := range peerSeconds {
		if len(durations) > 0 && (fastestPeer == "" || median(durations) < bestSeconds) {
			fastestPeer, bestSeconds = w.peers[i].name, median(durations)
		}
	}
	for i, layout := range w.layouts {
		peerCells := "| | |"
		if fastestPeer != "" {
			peerCells = fmt.Sprintf("| %s | %s | %.2fx", fastestPeer, formatSeconds(bestSeconds), bestSeconds/median(ownSeconds[i]))
		}
		target := ""
		if i < len(w.target) {
			target = fmt.Sprintf("%.3gx", w.target[i])
		}
		fmt.Printf("| %s | %v | %s %s | %s |\n", w.name, layout, formatSeconds(median(ownSeconds[i])), peerCells, target)
	}
	return nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// formatSeconds formats a duration with three significant digits.
func formatSeconds(seconds float64) string {
	d, unit := time.Duration(seconds*float64(time.Second)), time.Nanosecond
	for d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}
