package slurm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/message/shell"
	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// Launcher runs each worker as a task of a job array. It keeps no record of
// its own: a job's tasks are those in the queue that run the job's script.
type Launcher struct {
	site   site
	job    launcher.Job
	client *client
	script batchScript

	limits   siteLimits
	batch    int // the tasks to try next, which a submit limit lowers
	submitAt time.Time
	refused  backoff.Backoff

	watch
}

// New checks the options. It asks Slurm nothing.
func New(config prepare.Config) (launcher.Cluster, error) {
	site, err := newSite(config)
	return &Launcher{site: site}, err
}

// Needs names Slurm's client.
func (*Launcher) Needs() (program, wayOut string) {
	return "sbatch", "run this on a login node of the cluster"
}

func (l *Launcher) configure(ctx context.Context, j launcher.Job) {
	l.job = j
	l.limits = newClient(l.site.workerScript(j, 1), j.Env).Limits(ctx)
	l.script, l.batch = l.site.workerScript(j, l.limits.Array), l.Size()
	l.client = newClient(l.script, j.Env)
}

// Open adopts the job's tasks that are in the queue, and saves the script.
func (l *Launcher) Open(ctx context.Context, j launcher.Job) error {
	l.configure(ctx, j)
	l.watch = newWatch()
	l.refused = backoff.Backoff{First: time.Second, Most: time.Minute}
	if err := os.RemoveAll(filepath.Dir(checkPath(j))); err != nil { // the workers have a supervisor again
		return err
	}
	queue, err := l.client.queueWithRetries(ctx)
	if err != nil {
		return err
	}
	l.update(queue)
	if len(l.tasks) > 0 {
		j.Notify(fmt.Sprintf("attached to %d of the job's tasks, already in Slurm's queue", len(l.tasks)))
	}
	sized := slices.ContainsFunc(l.site.options, func(o option) bool {
		return slices.Contains([]string{"cpus-per-task", "exclusive", "mincpus", "cpus-per-gpu"}, o.Name)
	})
	if !sized {
		j.Notify("each task gets the site's default, usually one CPU; a worker uses all that --slurm_cpus gives it")
	}
	return saveScript(j, l.script)
}

// saveScript also makes the folder of logs, without which Slurm starts no job.
func saveScript(j launcher.Job, script batchScript) error {
	if err := os.MkdirAll(launcher.LogFolder(j), 0o777); err != nil {
		return err
	}
	return script.Save()
}

// Size is the most tasks.
func (l *Launcher) Size() int { return l.site.mostTasks(l.job) }

// Fewest is the tasks to begin with.
func (l *Launcher) Fewest() int { return l.site.tasks(l.job) }

// fit is how many of n tasks the next submission takes, beside so many live ones.
func (l *Launcher) fit(n, live int) int {
	// An array's throttle does not count the tasks of other arrays.
	if most := l.site.config.SlurmMaxRunning; most > 0 && live > 0 {
		n = min(n, most-live)
	}
	return max(min(n, l.batch, max(l.limits.Array, 1)), 0)
}

func (l *Launcher) arrayOf(n int) optionList {
	if l.limits.Array == 0 {
		return nil
	}
	return optionList{l.site.array(n)}
}

// Start submits one array, of as many tasks as the site takes.
func (l *Launcher) Start(ctx context.Context, n int) (int, error) {
	n = l.fit(n, len(l.tasks))
	if n == 0 || l.unsure || time.Now().Before(l.submitAt) {
		return 0, nil
	}
	id, err := l.client.Submit(ctx, l.arrayOf(n)...)
	switch {
	case err == nil:
		l.batch = min(2*l.batch, l.Size())
		l.refused.Reset()
		l.expect(id, n)
		l.job.Notify(fmt.Sprintf("submitted Slurm job %s with %d of %s tasks", id, n, l.sizeText()))
		return n, nil
	case isTooWide(err) && n > 1:
		l.limits.Array = n / 2
	case isFull(err) && n > 1:
		l.batch = n / 2
	case isFull(err):
		l.tell("full", fmt.Sprintf("waiting for room in Slurm's queue (%v)", err))
		l.batch = 1
		l.holdOff()
	case isUnanswered(err):
		l.tell("unanswered", fmt.Sprintf("%v; trying again", err))
		l.unsure = true
		l.holdOff()
	default:
		return 0, fmt.Errorf("%w; check the --slurm_* flags, or the script %s", err, l.script.Path)
	}
	return 0, nil
}

func (l *Launcher) sizeText() string {
	if l.Fewest() < l.Size() {
		return fmt.Sprint("up to ", l.Size())
	}
	return strconv.Itoa(l.Size())
}

func (l *Launcher) holdOff() { l.submitAt = time.Now().Add(l.refused.Next()) }

// Cancel runs scancel, and gives the tasks time to save their rows.
func (l *Launcher) Cancel(ctx context.Context, names ...string) error {
	// A task may have been submitted by a call that was cut short, or by hand.
	if queue, err := l.client.Queue(ctx); err == nil {
		l.update(queue)
	}
	var cancelled, ids []string
	for id, t := range l.tasks {
		if len(names) == 0 {
			cancelled, ids = append(cancelled, id), append(ids, t.JobID)
		} else if slices.Contains(names, workerName(id)) {
			cancelled, ids = append(cancelled, id), append(ids, id)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	// A failure must not end a launch, or fail one whose shards are all done.
	if err := l.client.Cancel(ctx, ids...); err != nil {
		command := shell.Line(l.client.command("scancel", ids...)...)
		l.tell(command, fmt.Sprintf("%v; to end those tasks, run: %s", err, command))
		return nil
	}
	l.await(ctx, cancelled)
	return nil
}

// await gives cancelled tasks their time to save, and then takes them for ended:
// on a dead node a task stays completing.
func (l *Launcher) await(ctx context.Context, ids []string) {
	live := func(id string) bool { return l.tasks[id] != nil }
	deadline := time.Now().Add(launcher.SaveTime + time.Second)
	pause := backoff.Backoff{First: 150 * time.Millisecond, Most: launcher.SaveTime}
	for slices.ContainsFunc(ids, live) && time.Now().Before(deadline) {
		if err := backoff.Sleep(ctx, min(pause.Next(), time.Until(deadline))); err != nil {
			break
		}
		if queue, err := l.client.Queue(ctx); err == nil {
			l.update(queue)
		}
	}
	for _, id := range ids {
		if live(id) {
			l.end(l.tasks[id].Task)
		}
	}
}

// DryRun shows the script and the first submissions.
func (l *Launcher) DryRun(ctx context.Context, j launcher.Job) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second) // there may be no cluster to ask
	defer cancel()
	l.configure(ctx, j)
	var submissions [][]string
	for done := 0; l.fit(l.Fewest()-done, done) > 0; {
		n := l.fit(l.Fewest()-done, done)
		submissions = append(submissions, l.client.command("sbatch", l.script.Command(l.arrayOf(n)...)[1:]...))
		done += n
	}
	return showScript(j, l.script, submissions...), nil
}
