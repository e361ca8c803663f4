// Package driver runs workers as tasks of a cluster that is driven from Python,
// as Spark and Ray are.
package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/child"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
)

// stopTimeout is for a driver to give back what it has of the cluster.
const stopTimeout = 30 * time.Second

// A Launcher sends a driver requests over a socket, so headers show in no command
// line or setting.
type Launcher struct {
	engine Engine
	job    launcher.Job
	folder string // the driver's, which only this user can enter
	driver *child.Process
	link   net.Conn

	size, most int

	mu      sync.Mutex
	workers map[string]launcher.Worker
}

// New starts nothing.
func New(e Engine) *Launcher { return &Launcher{engine: e, workers: map[string]launcher.Worker{}} }

// A request starts or cancels a task.
type request struct {
	Name    string   `json:"name"`
	Cancel  bool     `json:"cancel"`
	Script  string   `json:"script"`
	Workers int      `json:"workers"`
	Env     []string `json:"env"`
	Log     string   `json:"log"`
}

// A greeting is a driver's first message.
type greeting struct {
	Room int // for so many workers now, if it knows
	Most int // that there can ever be; 0 is unknown
	Note string
}

// An event says that a worker runs, or has ended.
type event struct {
	Name, Tail string
	Ended      bool
	Code       int
}

// Open starts the driver, and waits until that has reached the cluster.
func (l *Launcher) Open(ctx context.Context, j launcher.Job) error {
	l.job = j
	messages, hello, err := l.connect(ctx)
	if err != nil {
		l.close(0)
		return err
	}
	l.most = math.MaxInt
	for _, most := range []int{hello.Most, l.engine.Most, j.Shards} {
		l.most = min(l.most, cmp.Or(most, l.most))
	}
	l.size = min(cmp.Or(hello.Room, sizeFor(0)), l.most)
	j.Notify(hello.Note)
	go l.listen(messages)
	return nil
}

func (l *Launcher) connect(ctx context.Context) (messages *json.Decoder, hello greeting, err error) {
	e := l.engine
	l.folder, err = makeFolder(e, l.job)
	if err != nil {
		return nil, hello, fmt.Errorf("setting up %s's driver: %w", e.Name, err)
	}
	listener, err := net.Listen("unix", filepath.Join(l.folder, "link"))
	if err != nil {
		return nil, hello, err
	}
	defer listener.Close() //nolint:errcheck // it has served
	l.driver, err = child.Start(l.job, e.prefix()+"driver-"+job.NewID(), e.command(l.folder))
	if err != nil {
		return nil, hello, fmt.Errorf("starting %s: %w", e.Title, err)
	}
	l.job.Notify(fmt.Sprintf("waiting for %s; the driver's log is %s", e.Name, l.driver.State().Log))

	starting, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-l.driver.Done():
			stop()
		case <-starting.Done():
		}
	}()
	defer context.AfterFunc(starting, func() { _ = listener.Close() })()
	l.link, err = listener.Accept()
	if err == nil {
		defer context.AfterFunc(starting, func() { _ = l.link.Close() })()
		messages = json.NewDecoder(l.link)
		err = messages.Decode(&hello)
	}
	if err != nil {
		return nil, hello, l.driverError(ctx)
	}
	return messages, hello, nil
}

// driverError tells why the driver has gone.
func (l *Launcher) driverError(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-l.driver.Done():
	case <-time.After(stopTimeout):
		l.driver.Stop()
	}
	w := l.driver.State()
	w.Tail = causeOf(w)
	return fmt.Errorf("%s %s", l.engine.Title, launcher.Ending(w))
}

func (l *Launcher) listen(messages *json.Decoder) {
	for {
		var e event
		if err := messages.Decode(&e); err != nil {
			return // Poll sees the driver end
		}
		l.note(e)
	}
}

func (l *Launcher) note(e event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	w, known := l.workers[e.Name]
	if !known || w.State == launcher.Ended {
		return
	}
	w.State = launcher.Running
	if e.Ended {
		w.State, w.ExitCode, w.Tail = launcher.Ended, e.Code, launcher.LastLines(e.Tail)
		if _, err := os.Stat(w.Log); errors.Is(err, fs.ErrNotExist) {
			_ = os.WriteFile(w.Log, []byte(e.Tail), 0o666) // all that we have of it
		}
	}
	l.workers[e.Name] = w
}

// sizeFor keeps some tasks waiting beside those that run. That finds the room
// that a cluster really has, and makes one that can grow do so.
func sizeFor(running int) int { return running + running/2 + 2 }

// Size grows with the tasks that have run at once.
func (l *Launcher) Size() int { return l.size }

// Start submits tasks.
func (l *Launcher) Start(ctx context.Context, n int) (int, error) {
	for started := range n {
		name := l.engine.prefix() + job.NewID()
		w := launcher.Worker{Name: name, Log: launcher.LogPath(l.job, name)}
		l.mu.Lock()
		l.workers[name] = w
		l.mu.Unlock()
		start := request{Name: name, Script: taskScript(l.job), Workers: l.size, Env: l.job.Env, Log: w.Log}
		if err := json.NewEncoder(l.link).Encode(start); err != nil {
			return started, l.driverError(ctx)
		}
	}
	return n, nil
}

// Poll fails once the driver has ended.
func (l *Launcher) Poll(ctx context.Context) ([]launcher.Worker, error) {
	if l.driver.State().State == launcher.Ended {
		return nil, l.driverError(ctx)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var workers []launcher.Worker
	running := 0
	for name, w := range l.workers {
		workers = append(workers, w)
		switch w.State {
		case launcher.Running:
			running++
		case launcher.Ended:
			delete(l.workers, name)
		}
	}
	l.size = min(max(l.size, sizeFor(running)), l.most)
	return workers, nil
}

// Cancel with no names also ends the driver.
func (l *Launcher) Cancel(_ context.Context, names ...string) error {
	for _, name := range names {
		_ = json.NewEncoder(l.link).Encode(request{Name: name, Cancel: true}) // Poll sees a driver that is gone
	}
	if len(names) == 0 {
		l.close(stopTimeout)
	}
	return nil
}

func (l *Launcher) close(timeout time.Duration) {
	if l.link != nil {
		_ = l.link.Close() // which tells it to stop
	}
	if l.driver != nil {
		l.driver.HangUp(timeout)
	}
	_ = os.RemoveAll(l.folder) // a temporary one
}
