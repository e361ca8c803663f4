package distribute

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
)

// sparkLauncher runs workers as tasks of one Spark application, whose driver
// it gives orders over a socket. So headers show in no command line or setting.
type sparkLauncher struct {
	submit sparkSubmit
	job    Job
	folder string // the driver's, which only this user can enter
	driver *child
	link   net.Conn
	size   int

	mu      sync.Mutex
	workers map[string]Worker
}

type sparkOrder struct {
	Name   string   `json:"name"`
	Cancel bool     `json:"cancel"`
	Script string   `json:"script"` // of sh, with the binary as $0
	Env    []string `json:"env"`
	Log    string   `json:"log"`
}

// sparkNews is first the size of the cluster, then that a worker runs or has ended.
type sparkNews struct {
	Slots, CPUs int
	Name, Tail  string
	Ended       bool
	Code        int
}

func (l *sparkLauncher) Open(ctx context.Context, j Job) (err error) {
	l.job, l.workers = j, map[string]Worker{}
	defer func() {
		if err != nil {
			l.close(0)
		}
	}()
	if l.folder, err = sparkFolder(j); err != nil {
		return fmt.Errorf("setting up Spark's driver: %w", err)
	}
	listener, err := net.Listen("unix", filepath.Join(l.folder, "link"))
	if err != nil {
		return err
	}
	defer listener.Close() //nolint:errcheck // it has served
	if l.driver, err = startChild("spark-driver-"+job.NewID(), j.Folder, l.submit.command(l.folder)); err != nil {
		return fmt.Errorf("starting spark-submit: %w", err)
	}
	j.Notify("waiting for Spark; the driver's log is " + l.driver.state().Log)

	starting, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-l.driver.ended:
			stop()
		case <-starting.Done():
		}
	}()
	defer context.AfterFunc(starting, func() { _ = listener.Close() })()
	var hello sparkNews
	var news *json.Decoder
	if l.link, err = listener.Accept(); err == nil {
		defer context.AfterFunc(starting, func() { _ = l.link.Close() })()
		news = json.NewDecoder(l.link)
		err = news.Decode(&hello)
	}
	if err != nil {
		return l.driverError(ctx)
	}
	if l.size = hello.Slots; j.Shards > 0 {
		l.size = min(l.size, j.Shards)
	}
	j.Notify(fmt.Sprintf("workers that Spark has room for: %d, with spark.task.cpus=%d", hello.Slots, hello.CPUs))
	go l.listen(news)
	return nil
}

// driverError tells why the driver has gone.
func (l *sparkLauncher) driverError(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-l.driver.ended:
	case <-time.After(sparkStopTime):
		l.driver.stop()
	}
	w := l.driver.state()
	w.Tail = sparkCause(w)
	return fmt.Errorf("spark-submit %s%s", ending(w.ExitCode), lastWords(&member{Worker: w}))
}

func (l *sparkLauncher) listen(news *json.Decoder) {
	for {
		var n sparkNews
		if news.Decode(&n) != nil {
			return // Poll sees the driver end
		}
		l.mu.Lock()
		if w, ok := l.workers[n.Name]; ok && w.State != Ended {
			if w.State = Running; n.Ended {
				w.State, w.ExitCode, w.Tail = Ended, n.Code, lastLines(n.Tail)
				if _, err := os.Stat(w.Log); errors.Is(err, fs.ErrNotExist) {
					_ = os.WriteFile(w.Log, []byte(n.Tail), 0o666) // all that we have of it
				}
			}
			l.workers[n.Name] = w
		}
		l.mu.Unlock()
	}
}

func (l *sparkLauncher) Size() int { return l.size }

func sparkScript(j Job, name string, workers int) string {
	return "exec " + prefixed(j, `"$0" `+shellLine(j.Command(name, workers)...)) + " --watch_stdin"
}

func (l *sparkLauncher) Start(ctx context.Context, n int) (int, error) {
	for started := range n {
		name := "spark-" + job.NewID()
		w := Worker{Name: name, Log: filepath.Join(logsOf(l.job), name+".log")}
		l.mu.Lock()
		l.workers[name] = w
		l.mu.Unlock()
		if json.NewEncoder(l.link).Encode(sparkOrder{Name: name, Script: sparkScript(l.job, name, l.size), Env: l.job.Env, Log: w.Log}) != nil {
			return started, l.driverError(ctx)
		}
	}
	return n, nil
}

func (l *sparkLauncher) Poll(ctx context.Context) ([]Worker, error) {
	if l.driver.state().State == Ended {
		return nil, l.driverError(ctx)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	workers := slices.Collect(maps.Values(l.workers))
	maps.DeleteFunc(l.workers, func(_ string, w Worker) bool { return w.State == Ended })
	return workers, nil
}

func (l *sparkLauncher) Cancel(_ context.Context, names ...string) error {
	for _, name := range names {
		_ = json.NewEncoder(l.link).Encode(sparkOrder{Name: name, Cancel: true}) // Poll sees a driver that is gone
	}
	if len(names) == 0 {
		l.close(sparkStopTime)
	}
	return nil
}

// sparkStopTime is for the driver to give its executors back.
const sparkStopTime = 30 * time.Second

func (l *sparkLauncher) close(patience time.Duration) {
	if l.link != nil {
		_ = l.link.Close() // which is the order to stop
	}
	if l.driver != nil {
		hangUp(l.driver, patience)
	}
	_ = os.RemoveAll(l.folder) // a temporary one
}

func (l *sparkLauncher) DryRun(_ context.Context, j Job) (string, error) {
	return fmt.Sprintf("%s\n\n# Each task runs this, with its own name, the number of tasks, and $0 the shipped copy of %s:\n%s\n\n# %s, in a temporary folder, is:\n%s",
		shellLine(l.submit.command("").Args...), shellWord(j.Binary), sparkScript(j, "spark-0", 1), sparkDriverName, sparkDriver), nil
}
