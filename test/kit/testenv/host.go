package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A Host is one machine of a test's cluster. It has its own host name and
// process ids, as a real one has, and shares the test's files and network.
type Host struct {
	Name string
	t    testing.TB
	root *daemon
}

// startHost runs a command as the first program of a new Host.
func startHost(t testing.TB, dir, name string, env []string, command ...string) *Host {
	t.Helper()
	// The shell stays as process 1, to reap orphans; all else ends with it.
	inside := []string{
		"unshare", "--pid", "--uts", "--fork", "--kill-child", "--mount-proc",
		"sh", "-c", `echo "$0" >/proc/sys/kernel/hostname && "$@"; exit $?`, name,
	}
	host := &Host{Name: name, t: t, root: startDaemon(t, dir, name, env, append(inside, command...)...)}
	t.Cleanup(host.Kill)
	return host
}

// needRoot skips where daemons cannot change their user and groups.
func needRoot(t testing.TB, service string) {
	t.Helper()
	Isolated(t)
	if setgroups, _ := os.ReadFile("/proc/self/setgroups"); strings.HasPrefix(string(setgroups), "deny") {
		Missing(t, "%s needs the real root user; run sudo scripts/test", service)
	}
}

// Processes returns the arguments of everything that runs on the host, by the
// process id that the test sees.
func (h *Host) Processes() map[int][]string {
	processes := map[int][]string{}
	own, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid_for_children", h.root.cmd.Process.Pid))
	if err != nil {
		return processes // the host is down
	}
	dirs, _ := filepath.Glob("/proc/[0-9]*") // the pattern is well formed
	for _, dir := range dirs {
		// A process that ends meanwhile, or is a zombie, gives nothing.
		namespace, _ := os.Readlink(dir + "/ns/pid")
		if namespace != own {
			continue
		}
		arguments, _ := os.ReadFile(dir + "/cmdline")
		if pid, err := strconv.Atoi(filepath.Base(dir)); err == nil && len(arguments) > 0 {
			processes[pid] = strings.Split(strings.TrimSuffix(string(arguments), "\x00"), "\x00")
		}
	}
	return processes
}

// signal reaches every process, also one forked meanwhile.
func (h *Host) signal(signal syscall.Signal) {
	sent := map[int]bool{}
	for before := -1; before != len(sent); {
		before = len(sent)
		for pid := range h.Processes() {
			_ = syscall.Kill(pid, signal) // it may have just ended
			sent[pid] = true
		}
	}
}

// Kill ends the host with all its sessions and jobs, and returns once they are
// gone. Its connections close and new ones are refused.
func (h *Host) Kill() {
	h.t.Helper()
	for timeout := time.After(patience); ; {
		select {
		case <-h.root.ended:
			return
		case <-timeout:
			h.t.Fatalf("%s does not die: %v", h.Name, h.Processes())
		case <-time.After(time.Millisecond):
			h.signal(syscall.SIGSTOP) // so that none sees another die, and says goodbye
			h.signal(syscall.SIGKILL)
		}
	}
}

// Freeze stops every process. The host's connections stay open and fall silent.
func (h *Host) Freeze() { h.signal(syscall.SIGSTOP) }

// Thaw lets a frozen host go on.
func (h *Host) Thaw() { h.signal(syscall.SIGCONT) }
