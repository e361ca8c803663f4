package slurm

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
)

// AnyChainLive reports whether a coordinator whose script is kept under a Job.Folder
// is in the queue. Where there never was one, that costs one look at a folder.
func (l *Launcher) AnyChainLive(ctx context.Context, folder string) (bool, error) {
	scripts, _ := os.ReadDir(filepath.Join(folder, "slurm")) // no folder, no scripts
	scripts = slices.DeleteFunc(scripts, func(e os.DirEntry) bool { return !strings.HasPrefix(e.Name(), "coordinator-") })
	if len(scripts) == 0 {
		return false, nil
	}
	queue, err := newClient(batchScript{Path: "coordinator-", Options: l.site.options}, nil).queueWithRetries(ctx)
	for _, t := range queue {
		runs := func(e os.DirEntry) bool { return t.Runs(batchScript{Path: e.Name()}) }
		if t.isLive() && slices.ContainsFunc(scripts, runs) {
			return true, nil
		}
	}
	return false, err
}

// Follow copies the log until the last coordinator has ended, and fails if that did.
func (c Chain) Follow(ctx context.Context, t Task, log io.Writer) error {
	var shown int64
	if info, err := os.Stat(c.Log); err == nil {
		shown = info.Size()
	}
	start, hopeful := time.Now(), time.Now()
	for found := true; t.isLive(); {
		if err := backoff.Sleep(ctx, pollPause(time.Since(start), 0)); err != nil {
			return err
		}
		if queue, err := c.client.Queue(ctx); err == nil {
			t, found = c.latest(queue)
		}
		shown += copyFrom(log, c.Log, shown)
		if !found {
			return fmt.Errorf("the coordinator has left the queue; its log is %s", c.Log)
		}
		if outlook, _ := explainReason(t.Reason); outlook != hopeless || t.Phase() != launcher.Pending {
			hopeful = time.Now()
		} else if time.Since(hopeful) > hopelessTimeout(c.script) {
			return fmt.Errorf("%w. First run %s", hopelessError(t), c.CancelCommand())
		}
	}
	if t.ExitCode != 0 {
		return fmt.Errorf("coordinator job %s ended (%s); its log is %s", t.ID, strings.ToLower(t.State), c.Log)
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
