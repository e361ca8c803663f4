package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/message/shell"
	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
)

// ChainVariable tells a coordinator its Job.ID.
const ChainVariable = "IMG2DATASET_GO_COORDINATOR"

// A Chain is the coordinator jobs of one run: each supervises it until its time
// is up, and then submits the next.
type Chain struct {
	Log string

	site   site
	job    launcher.Job
	script batchScript
	client *client
	name   string // in the queue
}

// NewChain describes jobs that run the job's binary with args. It submits nothing.
func NewChain(j launcher.Job, args []string) (Chain, error) {
	site, err := newSite(j.Config)
	if err != nil {
		return Chain{}, err
	}
	name, _ := site.options.Value("job-name")
	logName := "coordinator-" + j.ID
	c := Chain{site: site, job: j, name: cmp.Or(name, "coordinator") + "-" + j.ID, Log: launcher.LogPath(j, logName)}

	own := append(optionList{{"job-name", c.name}}, coordinatorSize(site.options)...)
	small := site.options.Without("exclusive", "mincpus", "cpus-per-gpu", "nodes", "ntasks", "ntasks-per-node", "signal", "chdir")
	site.options = optionList{oneAtATime()}.Under(small).Under(own)

	c.script = site.script(j, "coordinator", logName, logName)
	c.script.About = "The coordinator of img2dataset-go. It submits the workers, and at its time limit itself again."
	c.script.Body = slices.Concat(c.script.Body, site.setup, []string{
		"export " + ChainVariable + "=" + j.ID,
		"exec " + shell.Line(append([]string{j.Binary}, args...)...), // no --worker_prefix: a container has no sbatch
	})
	c.client = newClient(c.script, j.Env)
	return c, nil
}

// coordinatorSize is the least that a coordinator needs, in the terms that the
// user chose for the workers: a site may refuse any other, or count no memory.
func coordinatorSize(workers optionList) optionList {
	const enoughMB, leastMB = 2048, 1024 // each is well above what the largest plans need
	cpus := 1
	if perCPU, given := workers.Value("mem-per-cpu"); given && megabytes(perCPU) > 0 {
		text, _ := workers.Value("cpus-per-task")
		most, _ := strconv.Atoi(text) // 0 if it is not given
		cpus = max(min((leastMB-1)/megabytes(perCPU)+1, most), 1)
	}
	size := optionList{{"cpus-per-task", strconv.Itoa(cpus)}}
	total, given := workers.Value("mem")
	isTooMuch := megabytes(total) == 0 || megabytes(total) > enoughMB // 0 is a whole node
	if given && isTooMuch {
		size = append(size, option{"mem", "2G"})
	}
	return size
}

// megabytes reads one of sbatch's sizes, or gives 0.
func megabytes(size string) int {
	part := regexp.MustCompile(`^(\d{1,9})([KMGT]?)B?$`).FindStringSubmatch(strings.ToUpper(size))
	if part == nil {
		return 0
	}
	n, _ := strconv.ParseFloat(part[1], 64) // it is digits
	return int(math.Ceil(n * map[string]float64{"K": 1.0 / 1024, "": 1, "M": 1, "G": 1 << 10, "T": 1 << 20}[part[2]]))
}

// oneAtATime keeps a job waiting while another of its name is in the queue.
func oneAtATime() option { return option{"dependency", "singleton"} }

// Try asks Slurm about both kinds of job, before anything is changed.
func (c Chain) Try(ctx context.Context) error {
	for _, options := range []optionList{c.site.options, c.script.Options} {
		if err := c.client.Try(ctx, options.Without("output", "dependency")); err != nil {
			return fmt.Errorf("%w; check the --slurm_* flags", err)
		}
	}
	return nil
}

// DryRun shows the scripts of the coordinator and of its workers.
func (c Chain) DryRun(ctx context.Context) (string, error) {
	workers, err := (&Launcher{site: c.site}).DryRun(ctx, c.job)
	return showScript(c.job, c.script, c.script.Command()) + "\n" + workers, err
}

// Live returns the coordinator that is in the queue, or nil.
func (c Chain) Live(ctx context.Context) (*Task, error) {
	queue, err := c.client.queueWithRetries(ctx)
	if t, found := c.latest(queue); found && t.isLive() {
		return &t, err
	}
	return nil, err
}

// Submit begins the chain, and returns the id of its first job.
func (c Chain) Submit(ctx context.Context) (string, error) {
	if err := saveScript(c.job, c.script); err != nil {
		return "", err
	}
	id, err := c.client.Submit(ctx)
	if err != nil {
		return "", fmt.Errorf("submitting the coordinator: %w", err)
	}
	if err := c.confirm(ctx, id); err != nil {
		return "", err
	}
	c.leaveCheck(ctx, id)
	return id, nil
}

// End withdraws the coordinators that wait for the job self, once the work is over.
func (c Chain) End(ctx context.Context, self string) {
	queue, _ := c.client.Queue(ctx) // at worst they run, and find nothing to do
	for _, t := range queue {
		if t.Runs(c.script) && t.ID != self && t.Phase() == launcher.Pending {
			_ = c.client.Cancel(ctx, t.ID) // likewise
		}
	}
}

// confirm withdraws a new job that would wait for ever, which nobody would see.
// Asking beforehand does not find them all: a time above the partition's limit passes.
func (c Chain) confirm(ctx context.Context, id string) error {
	for start := time.Now(); ; {
		queue, _ := c.client.Queue(ctx) // without an answer, it is as good as submitted
		i := slices.IndexFunc(queue, func(t Task) bool { return t.ID == id && t.Phase() == launcher.Pending })
		if i < 0 {
			return nil
		}
		reason := queue[i].Reason
		switch outlook, why := explainReason(reason); {
		case outlook == queued:
			return nil
		case outlook != hopeless || hopelessTimeout(c.script) > reasonDelay:
			c.job.Notify(fmt.Sprintf("job %s is waiting (%s): %s", id, reason, why))
			return nil
		case time.Since(start) > reasonDelay:
			return errors.Join(hopelessError(queue[i]), c.client.Cancel(ctx, id))
		}
		if err := backoff.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

// latest returns the coordinator that is live, or else the last that was.
func (c Chain) latest(queue []Task) (latest Task, found bool) {
	queue = slices.DeleteFunc(slices.Clone(queue), func(t Task) bool { return !t.Runs(c.script) })
	if len(queue) == 0 {
		return latest, false
	}
	if slices.ContainsFunc(queue, Task.isLive) {
		queue = slices.DeleteFunc(queue, func(t Task) bool { return !t.isLive() })
	}
	return slices.MaxFunc(queue, func(a, b Task) int {
		return cmp.Or(cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
	}), true
}

// CancelCommand is the line of shell that ends the chain.
func (c Chain) CancelCommand() string {
	return shell.Line(c.client.command("scancel", "--name="+c.name)...)
}

// Leave sees to a successor if one is due, and returns the cause to end with. If none can
// be had, the workers are still left running, and orphaned says so.
// Slurm sends the same TERM for everything, so the queue must tell them apart.
func (c Chain) Leave(ctx context.Context, self string, cause error) (_, orphaned error) {
	// This also finds our cluster among several. scancel needs a controller, so
	// without an answer the signal was something else.
	queue, _ := c.client.Queue(ctx)
	if !errors.Is(cause, launcher.ErrHandOver) {
		if i := slices.IndexFunc(queue, func(t Task) bool { return t.ID == self }); i >= 0 {
			restarts, _ := strconv.Atoi(os.Getenv("SLURM_RESTART_COUNT")) // unset at first
			switch t := queue[i]; {
			case t.Restarts > restarts:
				c.leaveCheck(ctx, self)
				c.job.Notify("this job was requeued, and will take up its workers again")
				return launcher.ErrHandOver, nil
			case !t.Preempted && t.Reason != "TimeLimit" && t.State != "TIMEOUT":
				return cause, nil
			}
		}
	}
	if id, err := c.client.Submit(ctx, oneAtATime()); err == nil {
		c.leaveCheck(ctx, id)
		c.job.Notify("handing over to job " + id)
	} else if requeueErr := c.client.Requeue(ctx, self); requeueErr == nil { // which no submit limit hinders
		c.leaveCheck(ctx, self)
		c.job.Notify(fmt.Sprintf("no successor could be submitted (%v), so this job is requeued", err))
	} else {
		orphaned = fmt.Errorf("there is no successor (%w; %w); the workers go on, and resume or the same command attaches to them", err, requeueErr)
	}
	return launcher.ErrHandOver, orphaned
}
