package distribute

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/slurm"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
)

// Follow reports whether the run has a coordinator in the queue. If so, it copies
// that job's log to log until the last successor has ended, and fails if that did.
// Ending ctx leaves the job running.
func (c Coordinator) Follow(ctx context.Context, opts Options, log io.Writer) (bool, error) {
	queue, err := c.liveOnDataset(ctx, opts)
	if len(queue) == 0 {
		return false, err
	}
	j, err := c.scout(ctx, opts)
	if j == nil || err != nil {
		return false, err
	}
	p, err := c.post(*j)
	if err != nil {
		return false, err
	}
	t, found := p.latest(queue)
	if !found {
		return false, nil
	}
	if err := c.sameWork(ctx, p); err != nil {
		return false, err
	}
	opts.notify("attached to coordinator job %s, whose log follows; Ctrl-C leaves it running, and %s ends it", t.ID, p.cancelCommand())
	return true, p.follow(ctx, t, log)
}

// liveOnDataset returns the coordinators of any work on the dataset. Where it
// never had one, that costs one look at a folder.
func (c Coordinator) liveOnDataset(ctx context.Context, opts Options) ([]slurm.Task, error) {
	launcher, _, err := chooseLauncher(c.Config, opts)
	l, isSlurm := launcher.(*slurmLauncher)
	if !isSlurm {
		return nil, err
	}
	t, err := openTarget(ctx, c.Config)
	if err != nil {
		return nil, err
	}
	scripts, _ := os.ReadDir(filepath.Join(t.logFolder(), "slurm")) // no folder, no scripts
	scripts = slices.DeleteFunc(scripts, func(e os.DirEntry) bool { return !strings.HasPrefix(e.Name(), "coordinator-") })
	if len(scripts) == 0 {
		return nil, nil
	}
	queue, err := readQueue(ctx, slurm.NewClient(l.site.options, nil))
	return slices.DeleteFunc(queue, func(t slurm.Task) bool {
		return t.Phase() == slurm.Ended || !slices.ContainsFunc(scripts, func(e os.DirEntry) bool { return t.Runs(slurm.Script{Path: e.Name()}) })
	}), err
}

func (p post) follow(ctx context.Context, t slurm.Task, log io.Writer) error {
	var shown int64
	if info, err := os.Stat(p.log); err == nil {
		shown = info.Size()
	}
	start, hopeful := time.Now(), time.Now()
	for found := true; t.Phase() != slurm.Ended; {
		if err := job.Sleep(ctx, pollPause(time.Since(start), 0)); err != nil {
			return err
		}
		if queue, err := p.client.Queue(ctx); err == nil {
			t, found = p.latest(queue)
		}
		shown += copyFrom(log, p.log, shown)
		if !found {
			return fmt.Errorf("the coordinator has left the queue; its log is %s", p.log)
		}
		if outlook, _ := slurm.Explain(t.Reason); outlook != slurm.Hopeless || t.Phase() != slurm.Waiting {
			hopeful = time.Now()
		} else if time.Since(hopeful) > patienceWithHopeless(p.script) {
			return fmt.Errorf("%w. First run %s", hopelessError(t), p.cancelCommand())
		}
	}
	if t.ExitCode != 0 {
		return fmt.Errorf("coordinator job %s ended (%s); its log is %s", t.ID, strings.ToLower(t.State), p.log)
	}
	return nil
}

// copyFrom copies what a file holds past an offset, and returns how much that was.
func copyFrom(to io.Writer, path string, offset int64) int64 {
	file, err := os.Open(path) // anew each time, or NFS would show nothing new
	if err != nil {
		return 0
	}
	defer file.Close()                                             //nolint:errcheck // only read
	n, _ := io.Copy(to, io.NewSectionReader(file, offset, 16<<20)) // the rest comes next time
	return n
}
