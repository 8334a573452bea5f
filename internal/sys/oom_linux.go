package sys

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	oomPollInterval = 100 * time.Millisecond
	// oomSignalDelay covers the time between the kernel's increment of oom_kill and its SIGKILL.
	oomSignalDelay = 10 * time.Millisecond
)

// An OOMWatcher tells the kernel's out-of-memory kill of one process from any other SIGKILL. Without privileges
// only a count of such kills is readable, so the watcher discounts each kill that the process is seen to survive.
type OOMWatcher struct {
	counterPath   string
	survivedKills int
}

// oomCounterPath is the file with the oom_kill count of this process's cgroup or, if that has none, of the host.
var oomCounterPath = sync.OnceValue(func() string {
	for _, dir := range listCgroupDirs() {
		for _, name := range []string{"memory.events", "memory.oom_control"} {
			if path := filepath.Join(dir, name); readField(path, "oom_kill ") != "" {
				return path
			}
		}
	}
	return "/proc/vmstat"
})

// NewOOMWatcher returns a watcher for a process that is about to start.
func NewOOMWatcher() *OOMWatcher {
	w := &OOMWatcher{counterPath: oomCounterPath()}
	w.survivedKills = w.readKillCount()
	return w
}

// Watch calls wait, which must return when the leader of process group pgid has exited.
// It reports whether there was an out-of-memory kill that the group was not seen to survive.
func (w *OOMWatcher) Watch(pgid int, wait func()) bool {
	stopPolling := StartPeriodic(oomPollInterval, func() { w.discountSurvivedKills(pgid) })
	wait()
	stopPolling()
	return w.readKillCount() > w.survivedKills
}

func (w *OOMWatcher) discountSurvivedKills(pgid int) {
	if killCount := w.readKillCount(); killCount > w.survivedKills {
		if time.Sleep(oomSignalDelay); isGroupAlive(pgid) {
			w.survivedKills = killCount
		}
	}
}

func (w *OOMWatcher) readKillCount() int {
	killCount, _ := strconv.Atoi(readField(w.counterPath, "oom_kill ")) // 0 if the kernel has no such count
	return killCount
}

// isGroupAlive reports whether the group's leader runs, and no member is exiting from a SIGKILL. Such an exit
// can take seconds for a large process, and the leader may be a wrapper that waits for it.
func isGroupAlive(pgid int) bool {
	entries, _ := os.ReadDir("/proc") // Without it, the leader is not found either.
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if group, err := syscall.Getpgid(pid); err == nil && group == pgid && hasPendingKill(pid) && !hasExited(pid) {
			return false
		}
	}
	return !hasPendingKill(pgid) && !hasExited(pgid)
}

func statusPath(pid int) string { return filepath.Join("/proc", strconv.Itoa(pid), "status") }

func hasPendingKill(pid int) bool {
	pending, _ := strconv.ParseUint(readField(statusPath(pid), "ShdPnd:"), 16, 64) // 0 if the process is gone
	return pending&(1<<(syscall.SIGKILL-1)) != 0
}

// hasExited reports whether a process is gone, or is a zombie with no other thread left.
func hasExited(pid int) bool {
	state := readField(statusPath(pid), "State:")
	return state == "" || state[0] == 'X' || state[0] == 'Z' && readField(statusPath(pid), "Threads:") == "1"
}

// readField returns the rest of the first line with the given prefix, or "" if there is none or the file is unreadable.
func readField(path, prefix string) string {
	data, _ := os.ReadFile(path)
	for line := range strings.Lines(string(data)) {
		if value, ok := strings.CutPrefix(line, prefix); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
