package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// benchmarkHistory measures the run-time overhead of recording history, its size on disk,
// and the latency of reading it from the command line and the dashboard.
func (r *runner) benchmarkHistory(rounds int) error {
	fmt.Println("| History | Measured | Target |\n|---|---|---|")
	durations := map[string][]float64{}
	for range rounds {
		for _, service := range []string{"none", "file"} {
			result, err := r.submit(twoWorkers[0], r.expandArgs("iterative --iterations 10000 --history "+service))
			if err != nil {
				return err
			}
			durations[service] = append(durations[service], timePerIteration(result))
		}
	}
	withHistory, withoutHistory := median(durations["file"]), median(durations["none"])
	fmt.Printf("| cost on `iterative`, 2 workers | %+.1f%%: %s against %s | under 5%% |\n", 100*(withHistory/withoutHistory-1), formatSeconds(withHistory), formatSeconds(withoutHistory))

	// Fill the home directory with 1,000 runs, of which the last is long.
	for range 999 - 2*rounds {
		if _, err := r.submit(layout{workers: 1, threads: 1}, r.expandArgs("iterative")); err != nil {
			return err
		}
	}
	if _, err := r.submit(twoWorkers[0], r.expandArgs("iterative --iterations 1000000")); err != nil {
		return err
	}
	files, _ := filepath.Glob(filepath.Join(r.scratchDir, "home", "runs", "*", "history.log"))
	var maxLogSize int64
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			maxLogSize = max(maxLogSize, info.Size())
		}
	}
	fmt.Printf("| left by a million iterations | %.2f MB | under 50 MB |\n", float64(maxLogSize)/1e6)

	start := time.Now()
	if err := r.command("history", "last").Run(); err != nil {
		return err
	}
	fmt.Printf("| `twister2 history` of that run | %s | under 1s |\n", formatSeconds(time.Since(start).Seconds()))
	listSeconds, err := r.timeColdRequest("/api/runs")
	if err != nil {
		return err
	}
	fmt.Printf("| the dashboard's list of %d runs | %s | under 1s |\n", len(files), formatSeconds(listSeconds))
	maxSeconds := 0.0
	for view := range strings.FieldsSeq("overview iterations graph swimlanes executions vertices tasks counters errors logs configuration") {
		seconds, err := r.timeColdRequest("/api/runs/last/" + view)
		if err != nil {
			return err
		}
		maxSeconds = max(maxSeconds, seconds)
	}
	fmt.Printf("| its slowest view of that run | %s | under 1s |\n", formatSeconds(maxSeconds))
	return nil
}

// command returns a twister2 command that uses the benchmark's home directory.
func (r *runner) command(args ...string) *exec.Cmd {
	cmd := exec.Command(r.binary, args...)
	cmd.Env = append(os.Environ(), "TWISTER2_HOME="+filepath.Join(r.scratchDir, "home"))
	return cmd
}

// timeColdRequest times one request to a newly started dashboard, whose caches are empty.
func (r *runner) timeColdRequest(path string) (seconds float64, err error) {
	dashboard := r.command("dash", "--listen", "127.0.0.1:0")
	out, err := dashboard.StdoutPipe()
	if err == nil {
		err = dashboard.Start()
	}
	if err != nil {
		return 0, err
	}
	defer func() { _, _ = dashboard.Process.Kill(), dashboard.Wait() }()
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		return 0, fmt.Errorf("reading the dashboard's URL: %w", err)
	}
	address, err := url.Parse(strings.TrimSpace(line[strings.LastIndexByte(line, ' ')+1:]))
	if err != nil {
		return 0, err
	}
	address.Path = path
	start := time.Now()
	response, err := http.Get(address.String())
	if err != nil {
		return 0, err
	}
	if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", path, response.Status)
	}
	return time.Since(start).Seconds(), errors.Join(err, response.Body.Close())
}
