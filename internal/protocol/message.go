// Package protocol defines the control messages between workers and their coordinator, and the
// connection, flow-controlled channel and lease that carry and supervise them.
package protocol

import (
	"log/slog"
	"time"

	"github.com/twister2go/twister2/comms"
	"github.com/twister2go/twister2/history"
)

// HeartbeatInterval is the time between a worker's heartbeats.
const HeartbeatInterval = 250 * time.Millisecond

// ExitDisconnected is the exit status of a worker that lost its connection to the coordinator.
const ExitDisconnected = 113

// RoleVariable is the environment variable that holds the role of a process that twister2 started.
const RoleVariable = "TWISTER2_ROLE"

// WorkerRole is RoleVariable's value for a worker, which reads a BootstrapConfig from standard input.
const WorkerRole = "worker"

// BootstrapConfig is what one worker needs to join one attempt. It holds the run's credentials, so it is
// passed on standard input, never in arguments or the environment. A pool's join file stores it as JSON.
type BootstrapConfig struct {
	Coordinator    string               // the address to dial
	ExternalServer comms.ExternalServer `json:"Site"` // if its URL is set, it replaces Coordinator and the direct links
	Credentials    comms.Credentials
	WorkerAssignment
	Scope       NetworkScope  `json:"Reach"`
	Networks    []string      // network.interface
	LoopbackTLS bool          `json:",omitempty"` // network.loopback-tls
	Threads     int           // if not 0, overrides WorkerSettings.Threads
	Memory      int64         // if not 0, overrides WorkerSettings.Memory
	Lease       time.Duration // the worker exits after this long without a message; 0 disables the timeout
}

// NetworkScope determines the interfaces on which a worker listens for its peers.
type NetworkScope int

// The network scopes: no listener, loopback only, and the host's network interfaces.
const (
	SingleWorker NetworkScope = iota
	OneHost
	ManyHosts
)

// WorkerMessage is a message from a worker to the coordinator. At most one field is set, except as noted.
type WorkerMessage struct {
	Join         *Join         `msgpack:",omitempty"`
	Heartbeat    *Position     `msgpack:",omitempty"`
	Log          *Log          `msgpack:",omitempty"`
	Preempted    bool          `msgpack:",omitempty"` // the worker has received a preemption notice
	Commit       *Checkpoint   `msgpack:",omitempty"` // answered by a Reply
	Stage        *Output       `msgpack:",omitempty"` // answered by a Reply
	CommitRecord *CommitRecord `msgpack:",omitempty"` // answered by a Reply
	Stream       *Stream       `msgpack:",omitempty"`
	StdinRequest *StdinRequest `msgpack:",omitempty"`
	Stacks       string        `msgpack:",omitempty"`
	Profile      *Profile      `msgpack:",omitempty"`
	Done         *Outcome      `msgpack:",omitempty"`
	ProcessExit  *ProcessExit  `msgpack:",omitempty"` // from the supervisor of a pool's external worker

	// AllocationAge accompanies Preempted if the cause is a time limit. It is the age of the worker's allocation.
	AllocationAge time.Duration `msgpack:",omitempty"`

	History *history.Change `msgpack:",omitempty"` // the coordinator sets its Attempt
}

// ProcessExit says how a worker's process has ended, as cluster.Exit does.
type ProcessExit struct {
	How               string
	Lost, OutOfMemory bool
}

// Join registers a worker with the coordinator.
type Join struct {
	Build   string // the build ID of its binary
	Host    string
	PID     int
	Address string // the address that its peers dial
	Error   string // why its startup failed; empty on success
}

// A Log is one formatted entry of a worker's logger.
type Log struct {
	Level slog.Level
	Text  string
}

// An Output is a directory that a job writes.
type Output struct {
	Path      string `json:"path"`
	Overwrite bool   `json:"overwrite"`
}

// A Profile is a "cpu" or "heap" profile in pprof format.
type Profile struct {
	Kind string
	Data []byte
}

// CoordinatorMessage is a message from the coordinator to a worker. Every message, even an
// empty one, renews the worker's lease. At most one field is set, except that Stop may accompany Replace.
type CoordinatorMessage struct {
	Start      *Start      `msgpack:",omitempty"`
	Reply      *Reply      `msgpack:",omitempty"`
	Preempt    bool        `msgpack:",omitempty"`
	Stacks     bool        `msgpack:",omitempty"`
	Stop       bool        `msgpack:",omitempty"`
	Drain      bool        `msgpack:",omitempty"`
	StdinChunk *StdinChunk `msgpack:",omitempty"`

	// These fields are for the supervisor of a pool's external worker.
	Replace   bool   `msgpack:",omitempty"` // the worker is considered lost; start a new one
	Rejection string `msgpack:",omitempty"` // why the worker cannot be used
}

// Start tells a worker to run the job. It is sent once all workers have joined or, in a pool, once this one has.
type Start struct {
	WorkerSettings
	Job       string
	Args      []string
	Addresses []string // every worker's Join.Address, by index; empty in a pool
	Profiles  []string // the kinds of Profile to collect
	History   *Clock   // nil if history is disabled
}

// A Clock is a reading of the coordinator's clock, which is the reference for history timestamps.
type Clock struct {
	Host string
	Now  time.Time
}

// PoolWorkerConfig identifies a worker in a pool.
type PoolWorkerConfig struct {
	ID     int // unique within the pool
	Number int // shown in messages; a replacement worker inherits it
}

// A Reply answers the worker's oldest pending request.
type Reply struct {
	Dir          string
	CommitRecord CommitRecord
	Error        string
}
