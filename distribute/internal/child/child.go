// Package child runs the processes that a launcher starts on this machine.
package child

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
)

// A Process is one of ours whose output goes to a log. Its standard input
// stays open until it is stopped or we die, however we die.
type Process struct {
	Name  string
	cmd   *exec.Cmd
	Stdin io.WriteCloser
	log   *tailLog
	ended chan struct{}
}

// Start starts a command, with its output in the job's log of that name.
func Start(j launcher.Job, name string, cmd *exec.Cmd) (*Process, error) {
	log, err := openLog(launcher.LogPath(j, name))
	if err != nil {
		return nil, err
	}
	p := &Process{Name: name, cmd: cmd, log: log, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = log, log, time.Second
	p.Stdin, err = cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, log.file.Close())
	}
	go func() {
		_ = cmd.Wait() // the outcome is in ProcessState
		_ = log.file.Close()
		close(p.ended)
	}()
	return p, nil
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.ended }

// State describes the process as a worker.
func (p *Process) State() launcher.Worker {
	w := launcher.Worker{Name: p.Name, State: launcher.Running, Log: p.log.file.Name()}
	select {
	case <-p.ended:
		w.State, w.ExitCode, w.Tail = launcher.Ended, p.cmd.ProcessState.ExitCode(), p.log.tail()
	default:
	}
	return w
}

func (p *Process) endsWithin(timeout time.Duration) bool {
	select {
	case <-p.ended:
		return true
	case <-time.After(timeout):
		return false
	}
}

// Stop asks the child to end, kills it if it does not, and waits for it.
func (p *Process) Stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	if !p.endsWithin(launcher.SaveTime) {
		_ = p.cmd.Process.Kill()
		p.endsWithin(launcher.SaveTime) // it may be stuck in the kernel, as on a hung mount
	}
}

// HangUp lets a child end by itself, and so tell when its worker has saved. A
// signal would end only our side.
func (p *Process) HangUp(timeout time.Duration) {
	_ = p.Stdin.Close() // it is closed already if the child has ended
	if !p.endsWithin(timeout) {
		p.Stop()
	}
}

// A tailLog is a log file whose end is also kept in memory, since the disk is
// often what a failing worker complains of.
type tailLog struct {
	file *os.File
	mu   sync.Mutex
	end  []byte
}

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
	l.end = l.end[max(len(l.end)-launcher.TailBytes, 0):]
	return len(data), nil
}

func (l *tailLog) tail() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return launcher.LastLines(string(l.end))
}
