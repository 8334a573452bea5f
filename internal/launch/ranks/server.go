package ranks

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/twister2go/twister2/cluster"
	"github.com/twister2go/twister2/comms"
	"github.com/twister2go/twister2/config"
	"github.com/twister2go/twister2/internal/launch/agent"
	"github.com/twister2go/twister2/internal/protocol"
	"github.com/twister2go/twister2/internal/sys"
)

// Config describes a Server's ranks, and how their agents are started.
type Config struct {
	// Groups holds the group of each rank, so its length is the number of ranks.
	Groups   []cluster.Group
	Settings config.Settings
	// Hosts, which may be nil, holds the host name of each rank, or "" where that is unknown.
	Hosts []string
	// IsSingleHost is true if all ranks are on this host.
	IsSingleHost bool
	// JobSignature identifies the job and its arguments. A rank that registers with another one fails the run.
	JobSignature string
	// JoinTimeoutHint is appended to the error about a rank that never registered.
	JoinTimeoutHint string

	// RunsRankZero makes the server run the agent of rank 0 in this process. The other agents are already running.
	RunsRankZero bool
	// IsReplaceable is true if the launcher restarts an agent that exits. An agent's
	// preemption signal then applies only to its own worker, and otherwise to the entire run.
	IsReplaceable bool

	// Port and Credentials are set if the agents know them in advance. If Port is 0, the server chooses both.
	Port        int
	Credentials comms.Credentials
	// StartAgents, which may be nil, starts the agents or publishes endpoint to them. The server
	// calls it once it is listening, and calls cleanup from Close unless there was an error.
	StartAgents func(server *Server, endpoint Endpoint, firstAttempt cluster.Attempt) (cleanup func(), err error)
	// Describe returns the launcher's lines for --dry-run.
	Describe func(cluster.Attempt) []string
}

// A Server is the cluster.Engine that runs one worker under the agent of each rank. It starts listening at the first Launch.
type Server struct {
	config     Config
	conn       *comms.Conn
	startOnce  sync.Once
	cleanups   []func() // Close calls them in reverse order
	goroutines sync.WaitGroup
	ctx        context.Context // ends at Close
	cancel     context.CancelFunc

	mu        sync.Mutex
	ranks     []*rankState
	bySession map[string]*rankState
	byWorker  []*rankState // indexed by worker, as of the last Layout

	// Signals have their own lock, because mu is held while a worker's output blocks on a slow reader.
	signalMu    sync.Mutex
	signals     chan os.Signal
	firstSignal os.Signal
}

// NewServer returns a server. The caller must call Shutdown or Close.
func NewServer(config Config) *Server {
	s := &Server{config: config, ranks: make([]*rankState, len(config.Groups)), bySession: map[string]*rankState{}, signals: make(chan os.Signal, 4)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	for i, group := range config.Groups {
		s.ranks[i] = &rankState{index: i, group: group, expectsAgent: true, lease: protocol.Lease{Timeout: config.Settings.Failure.Lease}}
		if config.Hosts != nil {
			s.ranks[i].host = config.Hosts[i]
		}
	}
	return s
}

// Layout implements cluster.Engine. It omits the ranks that are permanently lost.
func (s *Server) Layout() cluster.Layout {
	s.mu.Lock()
	defer s.mu.Unlock()
	groupHasRank := map[string]bool{}
	for _, rank := range s.ranks {
		groupHasRank[rank.group.Name] = groupHasRank[rank.group.Name] || rank.isAvailable()
	}
	s.byWorker = nil
	layout := cluster.Layout{Remote: !s.config.IsSingleHost}
	for i := range s.ranks {
		// A group that has lost every rank keeps one, whose worker then fails with the cause of the loss.
		if rank := s.ranks[i]; rank.isAvailable() || !groupHasRank[rank.group.Name] {
			s.byWorker, groupHasRank[rank.group.Name] = append(s.byWorker, rank), true
			layout.Hosts, layout.Groups = append(layout.Hosts, rank.host), append(layout.Groups, rank.group)
		}
	}
	if layout.Workers = len(s.byWorker); slices.Contains(layout.Hosts, "") {
		layout.Hosts = nil
	}
	return layout
}

// Describe implements cluster.Engine.
func (s *Server) Describe(a cluster.Attempt) []string {
	lines := s.config.Describe(a)
	for i := 0; i < len(a.Workers); i++ {
		if g := a.Workers[i].Group; g.Name != "" {
			lines = append(lines, fmt.Sprintf("# group %s has %d worker(s), from number %d, each started as: %s", g.Name, g.Size(), i, a.Line(g)))
			i += g.Size() - 1
		}
	}
	return lines
}

// Launch implements cluster.Engine. If a rank's agent has not registered yet, its worker starts when it does.
func (s *Server) Launch(ctx context.Context, a cluster.Attempt) { s.Replace(ctx, a, 0) }

// Replace implements cluster.Replacer. a.Workers may have several elements, for the workers from firstIndex on.
func (s *Server) Replace(ctx context.Context, a cluster.Attempt, firstIndex int) {
	s.ensureStarted(a)
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, worker := range a.Workers {
		args, env := a.Process(worker.Group)
		command := agent.Command{Args: args, Env: env, Dir: a.Dir, HasWrapper: len(worker.Group.Prefix) > 0}
		rank, assigned := s.byWorker[firstIndex+i], &assignedWorker{Worker: worker, command: command}
		s.assignWorker(rank, assigned)
		context.AfterFunc(ctx, func() { s.killWorker(rank, assigned) })
	}
}

func (s *Server) ensureStarted(firstAttempt cluster.Attempt) {
	s.startOnce.Do(func() {
		if err := s.start(firstAttempt); err != nil {
			s.MarkLost(0, len(s.ranks), agent.StartFailure(err).How)
		}
	})
}

// start listens for agents, starts the timers, and starts the agents.
func (s *Server) start(firstAttempt cluster.Attempt) error {
	credentials := s.config.Credentials
	if s.config.Port == 0 {
		credentials = comms.NewCredentials()
	}
	listener, advertisedIPs, err := s.listen(credentials)
	if err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, listener.Close)
	if s.conn, err = listener.Connect(func(error) {}); err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, s.conn.Close)
	if err := subscribe(s.conn, serverSubject, s.handleMessage); err != nil {
		return err
	}
	// Heartbeats have their own goroutine, because a paused terminal can block every user of mu.
	sendHeartbeat := func() { send(s.conn, broadcastSubject, serverMessage{}) }
	s.goroutines.Go(func() { sys.RunPeriodically(s.ctx.Done(), time.Second, sendHeartbeat) })
	s.goroutines.Go(func() { sys.RunPeriodically(s.ctx.Done(), protocol.HeartbeatInterval, s.checkTimeouts) })

	endpoint := Endpoint{listener.AddressOn(advertisedIPs...), credentials}
	if s.config.RunsRankZero {
		client := Client{JobSignature: s.config.JobSignature, Failure: s.config.Settings.Failure}
		s.goroutines.Go(func() { _ = client.Run(s.ctx, func() (Endpoint, error) { return endpoint, nil }) }) // checkTimeouts reports a failure.
	}
	if s.config.StartAgents == nil {
		return nil
	}
	cleanup, err := s.config.StartAgents(s, endpoint, firstAttempt)
	if err == nil {
		s.cleanups = append(s.cleanups, cleanup)
	}
	return err
}

// listen starts the NATS server. It uses TLS even on loopback, so that an agent with a stale Endpoint cannot connect to an unrelated process.
func (s *Server) listen(credentials comms.Credentials) (listener *comms.Server, advertisedIPs []string, err error) {
	bindIP := comms.Loopback
	if advertisedIPs = []string{bindIP}; !s.config.IsSingleHost {
		if bindIP, err = sys.FindAddress(s.config.Settings.Networks); err == nil && s.config.Port == 0 {
			advertisedIPs = []string{bindIP}
		} else if advertisedIPs, err = sys.ListAddresses(); err != nil {
			return nil, nil, err
		} else {
			bindIP = comms.AllInterfaces
		}
	}
	listener, err = comms.ListenAt(bindIP, s.config.Port, credentials, slog.New(slog.DiscardHandler))
	return listener, advertisedIPs, err
}

// MergeSignals returns a channel that carries both local, this process's signals, and those that the agents forward.
// Every rank may receive the same preemption signal, so after the first signal only SIGINT is delivered.
func (s *Server) MergeSignals(local <-chan os.Signal) <-chan os.Signal {
	s.goroutines.Go(func() {
		for {
			select {
			case signal := <-local:
				s.deliverSignal(signal)
			case <-s.ctx.Done():
				return
			}
		}
	})
	return s.signals
}

func (s *Server) deliverSignal(signal os.Signal) {
	s.signalMu.Lock()
	defer s.signalMu.Unlock()
	if s.firstSignal == nil {
		s.firstSignal = signal
	} else if signal != syscall.SIGINT {
		return
	}
	select {
	case s.signals <- signal:
	default:
	}
}

// FirstSignal returns the first signal that MergeSignals has delivered, or nil.
func (s *Server) FirstSignal() os.Signal {
	s.signalMu.Lock()
	defer s.signalMu.Unlock()
	return s.firstSignal
}

// Shutdown asks every agent to exit, waits briefly for them, and calls Close.
func (s *Server) Shutdown() {
	if s.config.RunsRankZero { // An agent that has not connected yet would retry until its join timeout.
		s.ensureStarted(cluster.Attempt{})
		s.waitForAllRanks(3*time.Second, func(rank *rankState) bool { return !rank.expectsAgent || rank.hasRegistered })
	}
	if s.conn != nil {
		send(s.conn, broadcastSubject, serverMessage{Request: agent.Request{Shutdown: true}})
		s.waitForAllRanks(2*time.Second, func(rank *rankState) bool { return rank.sessionID == "" })
	}
	s.Close()
}

// Close stops the server and waits for its goroutines. Without Shutdown, the agents can reconnect to another server.
func (s *Server) Close() {
	s.cancel()
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	s.cleanups, s.config.RunsRankZero = nil, false
	s.goroutines.Wait()
}

// waitForAllRanks returns when condition holds for every rank, or after timeout.
func (s *Server) waitForAllRanks(timeout time.Duration, condition func(*rankState) bool) {
	sys.WaitUntil(timeout, 2*time.Millisecond, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return !slices.ContainsFunc(s.ranks, func(rank *rankState) bool { return !condition(rank) })
	})
}
