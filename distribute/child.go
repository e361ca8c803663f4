package distribute

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// saveTime is how long a worker may take to save its rows once told to stop.
const saveTime = 5 * time.Second

// A child is a process of ours whose output goes to a log. Its standard input
// stays open until it is stopped or we die, however we die.
type child struct {
	name  string
	cmd   *exec.Cmd
	stdin io.WriteCloser
	log   *tailLog
	ended chan struct{}
}

func startChild(name, folder string, cmd *exec.Cmd) (*child, error) {
	log, err := openLog(filepath.Join(folder, "logs", name+".log"))
	if err != nil {
		return nil, err
	}
	c := &child{name: name, cmd: cmd, log: log, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = log, log, time.Second
	if c.stdin, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, log.file.Close())
	}
	go func() {
		_ = cmd.Wait() // the outcome is in ProcessState
		_ = log.file.Close()
		close(c.ended)
	}()
	return c, nil
}

func (c *child) state() Worker {
	w := Worker{Name: c.name, State: Running, Log: c.log.file.Name()}
	select {
	case <-c.ended:
		w.State, w.ExitCode, w.Tail = Ended, c.cmd.ProcessState.ExitCode(), c.log.tail()
	default:
	}
	return w
}

// stop asks the child to end, kills it if it does not, and waits for it.
func (c *child) stop() {
	_ = c.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	select {
	case <-c.ended:
	case <-time.After(saveTime):
		_ = c.cmd.Process.Kill()
		select {
		case <-c.ended:
		case <-time.After(saveTime): // stuck in the kernel, as on a hung mount
		}
	}
}

// children are the processes of one launcher.
type children []*child

// poll reports on each, and forgets those that have ended.
func (cs *children) poll() []Worker {
	var workers []Worker
	*cs = slices.DeleteFunc(*cs, func(c *child) bool {
		workers = append(workers, c.state())
		return workers[len(workers)-1].State == Ended
	})
	return workers
}

// stop stops those named, or all, at the same time.
func (cs children) stop(names []string) {
	var wg sync.WaitGroup
	for _, c := range cs {
		if len(names) == 0 || slices.Contains(names, c.name) {
			wg.Go(c.stop)
		}
	}
	wg.Wait()
}

// A tailLog is a log file whose end is also kept in memory, since the disk is
// often what a failing worker complains of.
type tailLog struct {
	file *os.File
	mu   sync.Mutex
	end  []byte
}

const tailBytes, tailLines = 4 << 10, 8

func openLog(path string) (*tailLog, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	return &tailLog{file: file}, err
}

func (l *tailLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = l.file.Write(data) // a lost log must not stop the work
	l.end = append(l.end, data...)
	l.end = l.end[max(len(l.end)-tailBytes, 0):]
	return len(data), nil
}

func (l *tailLog) tail() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return lastLines(string(l.end))
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(len(lines)-tailLines, 0):], "\n")
}
