package runstore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/twister2go/twister2/internal/storage/atomicfile"
	"github.com/twister2go/twister2/internal/sys"
)

// A live coordinator holds an flock on lockFile, which shows its liveness immediately on its own host.
// A shared file system's locks may be absent or local to a host, so the coordinator also updates
// the file's modification time as a heartbeat, and other hosts check its age.
const (
	heartbeatInterval = 5 * time.Second
	heartbeatTimeout  = 90 * time.Second // NFS caches attributes for up to a minute
	lockFile          = "lock"
)

// How long lockDirectory waits for a process that holds the flock temporarily: one that only probes
// liveness, and a coordinator that has saved its final record and is storing the history.
const (
	probeTimeout    = time.Second
	shutdownTimeout = 40 * time.Second
)

// RunLock is exclusive write access to a run's directory, across processes.
type RunLock struct {
	*Run
	// OnLive, if not nil, is called once, after the next Save of a live record.
	OnLive func()

	lock       *os.File
	saveFailed bool // the stored record is out of date
	durable    bool // the record has held state that must survive a host crash, so Save syncs it
}

// AcquireLock locks a run that is not live, and reloads its record.
func (r *Run) AcquireLock() (*RunLock, error) {
	if r = Load(r.Dir); r.Status.Live() {
		return nil, r.ErrLive()
	}
	lock, err := r.lockDirectory()
	if err != nil {
		return nil, err
	}
	runLock := InheritLock(r.Dir, lock)
	runLock.Batch = nil
	runLock.TakeRequest(Kill) // A kill request for the previous coordinator must not stop the next.
	return runLock, nil
}

// InheritLock returns a RunLock for lock, the File of another process's RunLock for dir.
func InheritLock(dir string, lock *os.File) *RunLock {
	runLock := &RunLock{Run: readRun(dir), lock: lock}
	_ = runLock.LoadResult() // A caller that needs the result calls it again, and gets the error.
	return runLock
}

// File returns the locked file, which a child process can inherit.
func (l *RunLock) File() *os.File { return l.lock }

// Release unlocks the run.
func (l *RunLock) Release() {
	if l.saveFailed { // The stored record may still be live, so expire the heartbeat, which needs no free space.
		expired := time.Now().Add(-2 * heartbeatTimeout)
		_ = os.Chtimes(l.Path(lockFile), expired, expired)
	}
	_ = l.lock.Close()
}

// ErrLive returns the error for an operation that needs a run that is not live.
func (r *Run) ErrLive() error {
	if r.Batch != nil {
		return fmt.Errorf(`run %s is still %s, as %s; wait for it, or stop it with "twister2 kill %[1]s"`, r.ID, r.Status, r.Batch)
	}
	return fmt.Errorf(`run %s is still running, as process %d on %s; wait for it, or stop it with "twister2 kill %[1]s"`, r.ID, r.PID, r.Host)
}

func (r *Run) lockDirectory() (*os.File, error) {
	file, err := os.OpenFile(r.Path(lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	const pollInterval = 10 * time.Millisecond
	for waited := time.Duration(0); waited < probeTimeout || waited < shutdownTimeout && !readRun(r.Dir).Status.Live(); waited += pollInterval {
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return file, nil
		}
		time.Sleep(pollInterval)
	}
	return nil, errors.Join(readRun(r.Dir).ErrLive(), file.Close())
}

// hasLiveCoordinator checks the flock and, unless that is conclusive, the heartbeat's age.
func (r *Run) hasLiveCoordinator() bool {
	file, err := os.Open(r.Path(lockFile))
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return true
	}
	if r.Host == sys.Hostname() && (err == nil || errors.Is(syscall.Kill(r.PID, 0), syscall.ESRCH)) {
		return false
	}
	info, err := file.Stat()
	return err == nil && time.Since(info.ModTime()) < heartbeatTimeout
}

// StartHeartbeat shows other hosts that the run is live, until stop is called.
func (l *RunLock) StartHeartbeat() (stop func()) { return startHeartbeat(l.Path(lockFile)) }

// startHeartbeat updates the modification time of path periodically, until stop is called.
func startHeartbeat(path string) (stop func()) {
	touch := func() { _ = unix.Utimes(path, nil) } // The next Save reports a file system error.
	touch()
	return sys.StartPeriodic(heartbeatInterval, touch)
}

// Save replaces the stored record atomically. It syncs only once the run has saved state or has streamed.
func (l *RunLock) Save() error {
	previousFiles := l.resultFiles
	err := l.writeRecord()
	if l.saveFailed = err != nil; l.saveFailed {
		return err
	}
	if previousFiles != l.resultFiles {
		l.removeUnusedResultFiles()
	}
	if l.OnLive != nil && l.Status.Live() {
		_ = unix.Utimes(l.Path(lockFile), nil) // Other hosts must see a fresh heartbeat with the live record.
		l.OnLive()
		l.OnLive = nil
	}
	return nil
}

func (l *RunLock) writeRecord() error {
	data, err := l.marshalRecord()
	if err != nil {
		return err
	}
	if l.durable = l.durable || l.HasSavedState() || l.HasStreamed(); !l.durable {
		return atomicfile.Replace(l.Path(recordFile), data, false)
	}
	return atomicfile.WriteFile(l.Path(recordFile), 0o600, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// SaveProgress writes the progress file, or removes it if p is nil.
func (l *RunLock) SaveProgress(p *Progress) error {
	if p == nil {
		return os.RemoveAll(l.Path(progressFile))
	}
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return atomicfile.Replace(l.Path(progressFile), data, false)
}

// RemoveStagedOutput removes the run's uncommitted output.
func (l *RunLock) RemoveStagedOutput() error {
	var errs []error
	for _, output := range l.Outputs {
		errs = append(errs, l.OutputDirectory(output).Abort())
	}
	return errors.Join(errs...)
}

// RemoveResumeData removes the run's checkpoints and its copy of the program.
func (l *RunLock) RemoveResumeData() error {
	return errors.Join(os.RemoveAll(l.CheckpointDir), os.RemoveAll(l.Path(fingerprintsFile)), l.removeProgramCopy())
}

// Clear deletes all of the run's files except committed output, and releases the lock.
func (l *RunLock) Clear() error {
	if err := errors.Join(l.RemoveStagedOutput(), l.RemoveResumeData()); err != nil {
		return err
	}
	// NFS cannot remove a directory that has an open file, so delete the record, then release the lock.
	if err := os.RemoveAll(l.Path(recordFile)); err != nil {
		return err
	}
	l.Release()
	return os.RemoveAll(l.Dir)
}
