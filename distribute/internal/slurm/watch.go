package slurm

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
)

const (
	// Everyone shares the controller, so a job asks less as it settles.
	shortestPoll, longestPoll = 500 * time.Millisecond, 30 * time.Second
	// Workers go on while the controller is down, as it is for an upgrade.
	outageTimeout = 6 * time.Hour
	// reasonDelay lets the scheduler have a second look at a task.
	reasonDelay = 3 * time.Second
)

// watch is what a Launcher knows of the queue.
type watch struct {
	tasks map[string]*liveTask // the live ones, by id
	over  map[string]bool      // those that were reported as ended
	ended []launcher.Worker    // to report

	opened, changed, answered, asked time.Time

	unsure bool // a submission may have gone through unseen
	told   map[string]bool
}

type liveTask struct {
	Task
	since time.Time // of this state and reason
}

func newWatch() watch {
	now := time.Now()
	return watch{
		tasks: map[string]*liveTask{}, over: map[string]bool{}, told: map[string]bool{},
		opened: now, changed: now, answered: now, asked: now,
	}
}

// tell says one thing once.
func (l *Launcher) tell(topic, message string) {
	if !l.told[topic] {
		l.told[topic] = true
		l.job.Notify(message)
	}
}

// expect notes the tasks of a submission.
func (l *Launcher) expect(jobID string, n int) {
	l.changed = time.Now()
	for i := range n {
		id := jobID
		if l.limits.Array > 0 {
			id += "_" + strconv.Itoa(i)
		}
		l.tasks[id] = &liveTask{Task{JobID: jobID, ID: id, State: "PENDING", ExitCode: -1}, l.changed}
	}
}

func pollPause(sinceChange, sinceStart time.Duration) time.Duration {
	return min(max(sinceChange/4, sinceStart/100, shortestPoll), longestPoll)
}

// Poll asks squeue only when that is due, and otherwise repeats what it knows.
func (l *Launcher) Poll(ctx context.Context) ([]launcher.Worker, error) {
	// An exit code must be read before Slurm forgets it.
	if time.Since(l.asked) >= min(pollPause(time.Since(l.changed), time.Since(l.opened)), l.limits.Memory/2) {
		if err := l.ask(ctx); err != nil {
			return nil, err
		}
	}
	workers := l.ended
	l.ended = nil
	for _, t := range l.tasks {
		workers = append(workers, l.worker(t.Task))
	}
	return workers, nil
}

func (l *Launcher) ask(ctx context.Context) error {
	queue, err := l.client.Queue(ctx)
	l.asked = time.Now()
	switch {
	case err == nil:
		l.update(queue)
		return l.explain(ctx)
	case ctx.Err() != nil:
		return err
	case time.Since(l.answered) > outageTimeout:
		return fmt.Errorf("for %v there has been no answer: %w", outageTimeout, err)
	}
	l.tell("squeue", fmt.Sprintf("%v; the workers go on, and it will be asked again", err))
	return nil
}

// update takes in a listing. It adopts the live tasks that run our script.
func (l *Launcher) update(queue []Task) {
	l.answered, l.unsure = time.Now(), false
	listed := map[string]bool{}
	for _, t := range queue {
		known := l.tasks[t.ID]
		listed[t.ID] = true
		mayBeAdopted := !l.over[t.ID] && t.isLive() && t.Runs(l.script)
		switch {
		case known == nil && !mayBeAdopted:
		case !t.isLive():
			l.end(t)
		case known == nil || known.State != t.State:
			l.tasks[t.ID], l.changed = &liveTask{t, l.answered}, l.answered
		case known.Reason != t.Reason:
			l.tasks[t.ID] = &liveTask{t, l.answered}
		}
	}
	for id, t := range l.tasks {
		if !listed[id] {
			l.end(t.Task)
		}
	}
}

func (l *Launcher) worker(t Task) launcher.Worker {
	name := workerName(t.ID)
	return launcher.Worker{Name: name, State: t.Phase(), Log: launcher.LogPath(l.job, name)}
}

func (l *Launcher) end(t Task) {
	w := l.worker(t)
	w.State, w.ExitCode = launcher.Ended, t.ExitCode
	if t.ExitCode != 0 {
		end, err := launcher.ReadEnd(w.Log, launcher.TailBytes)
		w.Tail = launcher.LastLines(end)
		switch {
		case err != nil && t.State == "FAILED":
			w.ExitCode = 1 // Slurm has several ways to say that it could not open the log
			w.Tail = fmt.Sprintf("it wrote no log, so node %s may not see %s; that must be on a file system that the nodes share", t.Node, l.job.Folder)
		case t.State == "OUT_OF_MEMORY":
			w.Tail = strings.TrimSpace(w.Tail + "\nSlurm says that it ran out of memory; raise --slurm_mem")
		case !t.isLive() && t.State != "FAILED":
			w.Tail = strings.TrimSpace(w.Tail + "\nSlurm says: " + t.State)
		}
	}
	delete(l.tasks, t.ID)
	l.over[t.ID], l.ended, l.changed = true, append(l.ended, w), time.Now()
}

// hopelessTimeout is long for a job that names several partitions, since a
// reason tells only of the one that the scheduler tried last.
func hopelessTimeout(script batchScript) time.Duration {
	if partitions, _ := script.Options.Value("partition"); strings.Contains(partitions, ",") {
		return 10 * time.Minute
	}
	return reasonDelay
}

func hopelessError(t Task) error {
	_, why := explainReason(t.Reason)
	return fmt.Errorf("job %s would wait for ever (%s): %s", t.JobID, t.Reason, why)
}

// explain deals with tasks that wait for more than their turn.
func (l *Launcher) explain(ctx context.Context) error {
	var refusal error
	var held []string
	running := false
	for _, t := range l.tasks {
		running = running || t.Phase() == launcher.Running
		outlook, why := explainReason(t.Reason)
		if t.Phase() != launcher.Pending || outlook == queued || time.Since(t.since) < reasonDelay {
			continue
		}
		if outlook == hopeless && time.Since(t.since) >= hopelessTimeout(l.script) {
			refusal = hopelessError(t.Task)
			continue
		}
		l.tell(t.Reason, fmt.Sprintf("job %s is waiting (%s): %s", t.JobID, t.Reason, why))
		if outlook == broken {
			held = append(held, workerName(t.ID))
		}
	}
	if refusal != nil && !running {
		return refusal
	} else if len(held) > 0 {
		return l.Cancel(ctx, held...)
	}
	return nil
}
