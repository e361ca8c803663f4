package distribute

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/slurm"
)

const (
	// Everyone shares the controller, so a job asks less as it settles.
	shortestPoll, longestPoll = 500 * time.Millisecond, 30 * time.Second
	// Workers go on while the controller is down, as it is for an upgrade.
	outagePatience = 6 * time.Hour
	// reasonPatience lets the scheduler have a second look at a task.
	reasonPatience = 3 * time.Second
)

// slurmWatch is what a slurmLauncher knows of the queue.
type slurmWatch struct {
	tasks map[string]*slurmTask // the live ones, by id
	over  map[string]bool       // those that were reported as ended
	ended []Worker              // to report

	opened, changed, answered, asked time.Time

	unsure bool // a submission may have gone through unseen
	told   map[string]bool
}

type slurmTask struct {
	slurm.Task
	since time.Time // of this state and reason
}

func newSlurmWatch() slurmWatch {
	now := time.Now()
	return slurmWatch{
		tasks: map[string]*slurmTask{}, over: map[string]bool{}, told: map[string]bool{},
		opened: now, changed: now, answered: now, asked: now,
	}
}

// tell says one thing once.
func (l *slurmLauncher) tell(topic, message string) {
	if !l.told[topic] {
		l.told[topic] = true
		l.job.Notify(message)
	}
}

// expect notes the tasks of a submission.
func (l *slurmLauncher) expect(jobID string, n int) {
	l.changed = time.Now()
	for i := range n {
		id := jobID
		if l.limits.Array > 0 {
			id += "_" + strconv.Itoa(i)
		}
		l.tasks[id] = &slurmTask{slurm.Task{Job: jobID, ID: id, State: "PENDING", ExitCode: -1}, l.changed}
	}
}

func pollPause(sinceChange, sinceStart time.Duration) time.Duration {
	return min(max(sinceChange/4, sinceStart/100, shortestPoll), longestPoll)
}

func (l *slurmLauncher) Poll(ctx context.Context) ([]Worker, error) {
	// An exit code must be read before Slurm forgets it.
	if time.Since(l.asked) >= min(pollPause(time.Since(l.changed), time.Since(l.opened)), l.limits.Memory/2) {
		if err := l.ask(ctx); err != nil {
			return nil, err
		}
	}
	workers := l.ended
	l.ended = nil
	for _, t := range l.tasks {
		w := l.worker(t.Task)
		if t.Phase() == slurm.Running {
			w.State = Running
		}
		workers = append(workers, w)
	}
	return workers, nil
}

func (l *slurmLauncher) ask(ctx context.Context) error {
	queue, err := l.client.Queue(ctx)
	l.asked = time.Now()
	switch {
	case err == nil:
		l.update(queue)
		return l.explain(ctx)
	case ctx.Err() != nil:
		return err
	case time.Since(l.answered) > outagePatience:
		return fmt.Errorf("for %v there has been no answer: %w", outagePatience, err)
	}
	l.tell("squeue", fmt.Sprintf("%v; the workers go on, and it will be asked again", err))
	return nil
}

// update takes in a listing. It adopts the live tasks that run our script.
func (l *slurmLauncher) update(queue []slurm.Task) {
	l.answered, l.unsure = time.Now(), false
	listed := map[string]bool{}
	for _, t := range queue {
		known := l.tasks[t.ID]
		listed[t.ID] = true
		switch {
		case known == nil && (l.over[t.ID] || t.Phase() == slurm.Ended || !t.Runs(l.script)):
		case t.Phase() == slurm.Ended:
			l.end(t)
		case known == nil || known.State != t.State:
			l.tasks[t.ID], l.changed = &slurmTask{t, l.answered}, l.answered
		case known.Reason != t.Reason:
			l.tasks[t.ID] = &slurmTask{t, l.answered}
		}
	}
	for id, t := range l.tasks {
		if !listed[id] {
			l.end(t.Task)
		}
	}
}

func (l *slurmLauncher) worker(t slurm.Task) Worker {
	name := slurmName(t.ID)
	return Worker{Name: name, Log: filepath.Join(logsOf(l.job), name+".log")}
}

func (l *slurmLauncher) end(t slurm.Task) {
	w := l.worker(t)
	w.State, w.ExitCode = Ended, t.ExitCode
	if t.ExitCode != 0 {
		tail, err := readTail(w.Log)
		switch w.Tail = tail; {
		case err != nil && t.State == "FAILED":
			w.ExitCode = 1 // Slurm has several ways to say that it could not open the log
			w.Tail = fmt.Sprintf("it wrote no log, so node %s may not see %s; that must be on a file system that the nodes share", t.Node, l.job.Folder)
		case t.State == "OUT_OF_MEMORY":
			w.Tail = strings.TrimSpace(tail + "\nSlurm says that it ran out of memory; raise --slurm_mem")
		case t.Phase() == slurm.Ended && t.State != "FAILED":
			w.Tail = strings.TrimSpace(tail + "\nSlurm says: " + t.State)
		}
	}
	delete(l.tasks, t.ID)
	l.over[t.ID], l.ended, l.changed = true, append(l.ended, w), time.Now()
}

// readTail returns the last lines of a log that another machine wrote.
func readTail(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()                       //nolint:errcheck // only read
	_, _ = file.Seek(-tailBytes, io.SeekEnd) // a short log is read from its start
	end, err := io.ReadAll(io.LimitReader(file, tailBytes))
	return lastLines(string(end)), err
}

// patienceWithHopeless is long for a job that names several partitions, since a
// reason tells only of the one that the scheduler tried last.
func patienceWithHopeless(script slurm.Script) time.Duration {
	if partitions, _ := script.Options.Value("partition"); strings.Contains(partitions, ",") {
		return 10 * time.Minute
	}
	return reasonPatience
}

func hopelessError(t slurm.Task) error {
	_, why := slurm.Explain(t.Reason)
	return fmt.Errorf("job %s would wait for ever (%s): %s", t.Job, t.Reason, why)
}

// explain deals with tasks that wait for more than their turn.
func (l *slurmLauncher) explain(ctx context.Context) error {
	var hopeless error
	var broken []string
	running := false
	for _, t := range l.tasks {
		running = running || t.Phase() == slurm.Running
		outlook, why := slurm.Explain(t.Reason)
		if t.Phase() != slurm.Waiting || outlook == slurm.Queued || time.Since(t.since) < reasonPatience {
			continue
		}
		if outlook == slurm.Hopeless && time.Since(t.since) >= patienceWithHopeless(l.script) {
			hopeless = hopelessError(t.Task)
			continue
		}
		l.tell(t.Reason, fmt.Sprintf("job %s is waiting (%s): %s", t.Job, t.Reason, why))
		if outlook == slurm.Broken {
			broken = append(broken, slurmName(t.ID))
		}
	}
	if hopeless != nil && !running {
		return hopeless
	} else if len(broken) > 0 {
		return l.Cancel(ctx, broken...)
	}
	return nil
}
