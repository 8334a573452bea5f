package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/twister2go/twister2/internal/storage/pagecache"
)

// A runner runs twister2 jobs and peers as subprocesses.
type runner struct {
	binary     string // the twister2 command
	peerScript string // runs a peer; "" if peers are unavailable
	dataDir    string // the inputs shared with the peers
	scratchDir string // a temporary directory for TWISTER2_HOME and job output
	history    bool   // the -history flag
	coldCache  bool   // evict inputs from the page cache before each job
}

// A layout is a worker count and the thread count of each worker.
type layout struct {
	workers, threads int
	usesTLS          bool // between the workers, as if they were on different hosts
}

func (l layout) String() string {
	if l.usesTLS {
		return fmt.Sprintf("%d x %d, TLS", l.workers, l.threads)
	}
	return fmt.Sprintf("%d x %d", l.workers, l.threads)
}

// A jobResult is the --json output of a twister2 run, with its resource usage.
type jobResult struct {
	Seconds map[string]float64
	Result  struct {
		Iterations, Words, Distinct   int
		Inertia, Objective, Sum, Mean float64
		METG                          float64 `json:"metg_us"`
		Partitions                    []int
		Verified                      bool
		Top                           []struct{ Rank float64 }
	}
	wallSeconds float64 // from launch to exit
	userSeconds float64 // user CPU time of all processes
	peakRSS     int64   // in bytes, of the largest process
}

// A peerReport is the JSON output of a peer.
type peerReport struct {
	Total    float64 `json:"total_s"`
	Load     float64 `json:"load_s"`
	Steady   map[string]float64
	Checksum struct {
		Strings, Words, Distinct, Iterations int
		Inertia, Objective, Sum, Mean        float64
		SHA256                               string
		Top                                  [][2]json.RawMessage
	}
}

func (r *runner) outputDir() string { return filepath.Join(r.scratchDir, "output") }

// submit runs job, a job name and its arguments, on a standalone cluster with layout l.
func (r *runner) submit(l layout, job []string) (*jobResult, error) {
	if err := os.RemoveAll(r.outputDir()); err != nil {
		return nil, err
	}
	r.preparePageCache(job)
	args := strings.Fields(fmt.Sprintf("submit standalone --json --workers %d --threads %d", l.workers, l.threads))
	if l.usesTLS {
		args = append(args, "--set", "network.loopback-tls=true")
	}
	args = append(args, job...)
	result, start := new(jobResult), time.Now()
	state, err := runJSON(result, []string{"TWISTER2_HOME=" + filepath.Join(r.scratchDir, "home")}, r.binary, args...)
	if err != nil {
		return nil, err
	}
	result.wallSeconds, result.userSeconds = time.Since(start).Seconds(), state.UserTime().Seconds()
	if result.peakRSS = state.SysUsage().(*syscall.Rusage).Maxrss; runtime.GOOS == "linux" {
		result.peakRSS <<= 10
	}
	return result, nil
}

// preparePageCache reads the files named by absolute paths in job, or evicts them if r.coldCache is set.
func (r *runner) preparePageCache(job []string) {
	for _, arg := range job {
		if !filepath.IsAbs(arg) {
			continue
		}
		children, _ := filepath.Glob(filepath.Join(arg, "*"))
		for _, path := range append(children, arg) {
			input, err := os.Open(path)
			if err != nil {
				continue // Either an output path, or a missing input that the job reports.
			}
			if r.coldCache {
				pagecache.Evict(input, 0, 0)
			} else {
				_, _ = io.Copy(io.Discard, input)
			}
			_ = input.Close()
		}
	}
}

func (r *runner) runPeer(p peer) (*peerReport, error) {
	result := new(peerReport)
	_, err := runJSON(result, append([]string{"PEERS_DATA=" + r.dataDir}, p.env...), r.peerScript, strings.Fields(p.args)...)
	time.Sleep(time.Second) // Lets the kernel finish freeing the peer's memory and network namespace.
	return result, err
}

// runJSON runs program and decodes the last line of its standard output into result.
func runJSON[T jobResult | peerReport](result *T, env []string, program string, args ...string) (*os.ProcessState, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%v: %w\n%s", cmd, err, stderr.Bytes())
	}
	out = bytes.TrimSpace(out)
	return cmd.ProcessState, json.Unmarshal(out[bytes.LastIndexByte(out, '\n')+1:], result)
}
