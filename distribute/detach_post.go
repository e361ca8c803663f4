package distribute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/slurm"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
)

// A post is what a job's coordinators hold, one after another.
type post struct {
	site   slurmSite
	job    Job
	script slurm.Script
	client slurm.Client
	name   string // in the queue
	log    string
}

func (c Coordinator) post(j Job) (post, error) {
	site, err := newSlurmSite(c.Config)
	if err != nil {
		return post{}, err
	}
	name, _ := site.options.Value("job-name")
	logName := "coordinator-" + j.ID
	p := post{site: site, job: j, name: cmp.Or(name, "coordinator") + "-" + j.ID, log: filepath.Join(logsOf(j), logName+".log")}

	own := slurm.Options{{Name: "job-name", Value: p.name}, {Name: "cpus-per-task", Value: "1"}}
	small := site.options.Without("mem", "mem-per-cpu", "mem-per-gpu")
	if len(small) < len(site.options) { // otherwise the site may not count memory at all
		own = append(own, slurm.Option{Name: "mem", Value: "2G"}) // several times what the largest plans need
	}
	small = small.Without("exclusive", "mincpus", "cpus-per-gpu", "nodes", "ntasks", "ntasks-per-node", "signal", "chdir")
	site.options = slurm.Options{oneAtATime()}.Under(small).Under(own)

	p.script = site.script(j, "coordinator", logName, logName)
	p.script.About = "The coordinator of img2dataset-go. It submits the workers, and at its time limit itself again."
	p.script.Body = slices.Concat(p.script.Body, site.setup, []string{
		"export " + coordinatorVariable + "=" + j.ID,
		"exec " + shellLine(append([]string{j.Binary}, c.Args...)...), // no --worker_prefix: a container has no sbatch
	})
	p.client = slurm.NewClient(p.script.Options, j.Env)
	return p, nil
}

// oneAtATime keeps a job waiting while another of its name is in the queue.
func oneAtATime() slurm.Option { return slurm.Option{Name: "dependency", Value: "singleton"} }

// try asks Slurm about both kinds of job, before anything is changed.
func (p post) try(ctx context.Context) error {
	for _, options := range []slurm.Options{p.site.options, p.script.Options} {
		if err := p.client.Try(ctx, options.Without("output", "dependency")); err != nil {
			return fmt.Errorf("%w; check the --slurm_* flags", err)
		}
	}
	return nil
}

// confirm withdraws a new job that would wait for ever, which nobody would see.
// Asking beforehand does not find them all: a time above the partition's limit passes.
func (p post) confirm(ctx context.Context, id string) error {
	for start := time.Now(); ; {
		queue, _ := p.client.Queue(ctx) // without an answer, it is as good as submitted
		i := slices.IndexFunc(queue, func(t slurm.Task) bool { return t.ID == id && t.Phase() == slurm.Waiting })
		if i < 0 {
			return nil
		}
		reason := queue[i].Reason
		switch outlook, why := slurm.Explain(reason); {
		case outlook == slurm.Queued:
			return nil
		case outlook != slurm.Hopeless || patienceWithHopeless(p.script) > reasonPatience:
			p.job.Notify(fmt.Sprintf("job %s is waiting (%s): %s", id, reason, why))
			return nil
		case time.Since(start) > reasonPatience:
			return errors.Join(hopelessError(queue[i]), p.client.Cancel(ctx, id))
		}
		if err := job.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

// latest returns the coordinator that is live, or else the last that was.
func (p post) latest(queue []slurm.Task) (latest slurm.Task, found bool) {
	queue = slices.DeleteFunc(slices.Clone(queue), func(t slurm.Task) bool { return !t.Runs(p.script) })
	if len(queue) == 0 {
		return latest, false
	}
	if live := slices.DeleteFunc(slices.Clone(queue), func(t slurm.Task) bool { return t.Phase() == slurm.Ended }); len(live) > 0 {
		queue = live
	}
	return slices.MaxFunc(queue, func(a, b slurm.Task) int {
		return cmp.Or(cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
	}), true
}

func (p post) detached(id string, attached bool) *Detached {
	return &Detached{
		JobID: id, Log: p.log, Attached: attached,
		Follow: shellLine("tail", "-F", p.log), Cancel: p.cancelCommand(),
	}
}

func (p post) cancelCommand() string { return shellLine("scancel", "--name="+p.name) }
