package config

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twister2go/twister2/internal/cmdline"
)

// Settings is the parsed configuration of a run. Initialize it with Defaults.
type Settings struct {
	Type    string // the exec type, with the user's capitalization
	Workers int    // 0 selects the exec type's default
	Threads int    // per worker; 0 divides the host's allocated cores among its workers
	Memory  int64  // per worker, in bytes; 0 divides a quarter of the host's memory among its workers
	// NoWorkers launches no workers, so that a pool has only those that join it.
	NoWorkers bool
	Seed      uint64 // seeds the tasks' random number generators

	ScratchDir      string        // empty for the worker's temporary directory
	CheckpointDir   string        // empty for the run directory
	CheckpointEvery time.Duration // 0 adapts to the checkpoint cost; negative disables checkpoints
	Profiles        []string      // "cpu", "heap"

	// Networks are interface names, patterns or subnets; each host uses the first that it has.
	Networks []string
	// LoopbackTLS makes workers that are all on one host use TLS between them, as they do between hosts.
	LoopbackTLS bool
	NATS        NATS
	Nodes       string // path of the nodes file for standalone; empty for the local host only
	SSH         SSH

	Slurm      Slurm
	Kubernetes Kubernetes

	Failure Failure
	History History
}

// Failure holds a run's timeouts and restart limits.
type Failure struct {
	JoinTimeout     time.Duration // for all workers to start
	Lease           time.Duration // without a heartbeat, before a worker is considered lost
	Grace           time.Duration // for a cancelled task to return
	PreemptionGrace time.Duration // for a preempted loop to reach a checkpoint

	// A run ends after this many consecutive failed, lost or preempted attempts without a new checkpoint.
	MaxFailed, MaxLost, MaxPreempted int
}

// Defaults returns the default settings.
func Defaults() Settings {
	return Settings{Type: "local", History: History{Service: FileHistory}, Kubernetes: Kubernetes{Mount: "/data"}, Failure: Failure{
		JoinTimeout:     time.Minute,
		Lease:           8 * time.Second,
		Grace:           2 * time.Second,
		PreemptionGrace: time.Minute,
		MaxFailed:       1,
		MaxLost:         5,
		MaxPreempted:    100,
	}}
}

// setters maps every key to the function that parses its value into s.
func (s *Settings) setters() map[string]func(string) error {
	return map[string]func(string) error{
		"workers":                  s.setWorkers,
		"threads":                  newAutoSetter(&s.Threads, newCountParser(1<<12)),
		"memory":                   newAutoSetter(&s.Memory, parseSize),
		"seed":                     newSetter(&s.Seed, parseSeed),
		"profile":                  newSetter(&s.Profiles, parseProfiles),
		"scratch.dir":              newSetter(&s.ScratchDir, parsePath),
		"checkpoint.dir":           newSetter(&s.CheckpointDir, parsePath),
		"checkpoint.every":         newAutoSetter(&s.CheckpointEvery, parseCheckpointInterval),
		"history.service":          newSetter(&s.History.Service, parseHistoryService),
		"history.url":              func(text string) error { s.History.URL = text; return nil }, // Validated later, like NATSURL.
		"history.plain-http":       newSetter(&s.History.PlainHTTP, parseBool),
		"history.token-file":       newSetter(&s.History.TokenFile, parsePath),
		"network.interface":        newAutoSetter(&s.Networks, parseNetworks),
		"network.loopback-tls":     newSetter(&s.LoopbackTLS, parseBool),
		NATSURL:                    func(text string) error { s.NATS.URL = text; return nil }, // Validated later: an error from Set would quote the secret.
		"nats.credentials":         newSetter(&s.NATS.Credentials, parsePath),
		"nats.ca":                  newSetter(&s.NATS.CA, parsePath),
		"nats.cert":                newSetter(&s.NATS.Cert, parsePath),
		"nats.key":                 newSetter(&s.NATS.Key, parsePath),
		"nodes":                    newSetter(&s.Nodes, parsePath),
		"ssh.config":               newSetter(&s.SSH.Config, parsePath),
		"ssh.env":                  newSetter(&s.SSH.Env, parseVariableNames),
		"slurm.time":               newAutoSetter(&s.Slurm.Time, parseTimeLimit),
		"slurm.partition":          newSetter(&s.Slurm.Partition, parseSingleLine),
		"slurm.account":            newSetter(&s.Slurm.Account, parseSingleLine),
		Sbatch:                     newSetter(&s.Slurm.Sbatch, parseSbatchOptions),
		"kubernetes.image":         newSetter(&s.Kubernetes.Image, parseSingleLine),
		"kubernetes.context":       newSetter(&s.Kubernetes.Context, parseSingleLine),
		"kubernetes.namespace":     newSetter(&s.Kubernetes.Namespace, parseSingleLine),
		"kubernetes.volume":        newSetter(&s.Kubernetes.Volume, parseSingleLine),
		"kubernetes.mount":         newSetter(&s.Kubernetes.Mount, parseMountPoint),
		"kubernetes.memory":        newAutoSetter(&s.Kubernetes.Memory, parseSize),
		"kubernetes.patch":         newSetter(&s.Kubernetes.Patch, parsePath),
		"failure.join-timeout":     newSetter(&s.Failure.JoinTimeout, newDurationParser(time.Second)),
		"failure.lease":            newSetter(&s.Failure.Lease, newDurationParser(time.Second)),
		"failure.grace":            newSetter(&s.Failure.Grace, newDurationParser(time.Millisecond)),
		"failure.preemption-grace": newSetter(&s.Failure.PreemptionGrace, newDurationParser(0)),
		"failure.max-failed":       newSetter(&s.Failure.MaxFailed, newCountParser(math.MaxInt32)),
		"failure.max-lost":         newSetter(&s.Failure.MaxLost, newCountParser(math.MaxInt32)),
		"failure.max-preempted":    newSetter(&s.Failure.MaxPreempted, newCountParser(math.MaxInt32)),
	}
}

func (s *Settings) setWorkers(text string) error {
	if s.NoWorkers = strings.EqualFold(text, "none"); s.NoWorkers {
		text = "auto"
	}
	return newAutoSetter(&s.Workers, newCountParser(1<<16))(text)
}

// Keys returns every key, sorted.
func Keys() []string { return slices.Sorted(maps.Keys(new(Settings).setters())) }

// Set parses value, in command-line syntax, and assigns it to key.
func (s *Settings) Set(key, value string) error {
	set, ok := s.setters()[key]
	if !ok {
		return newUnknownKeyError(key)
	}
	if err := set(strings.TrimSpace(value)); err != nil {
		return fmt.Errorf("%s: %q %w", key, value, err)
	}
	return nil
}

func newUnknownKeyError(key string) error {
	hint := cmdline.Suggest(key, Keys())
	if hint == "" {
		hint = "; the keys are " + strings.Join(Keys(), ", ")
	}
	return fmt.Errorf("unknown configuration key %q%s", key, hint)
}
