package stage

import (
	"context"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/job/spool"
	"github.com/img2dataset-go/img2dataset-go/internal/system/process"
)

const (
	// steepGrowth is a rise in memory that makes a KILL likely to be the kernel's.
	steepGrowth = 128 << 20
	// maxUnexplained is how many workers may die on a lone row with no sign that
	// it was the row's doing. Nodes are preempted and people kill jobs, and that
	// must not change the dataset.
	maxUnexplained = 3
)

// Blame returns the cause that a row fails with, unseen, for what it did to
// earlier workers. It is "" if the row may run.
func Blame(h spool.History) string {
	switch {
	case h.Grew && !h.Crashed:
		return row.CauseOutOfMemory
	case h.Crashed || h.Alone >= maxUnexplained:
		return row.CauseKilledWorker
	}
	return ""
}

// runAlone runs a suspect so that, if the worker dies, its successor knows how.
func (t *Thread) runAlone(task *Task) error {
	if process.Owned(t.ctx) {
		if err := reportCrashes(task.Notes); err != nil {
			return err
		}
		defer debug.SetCrashOutput(nil, debug.CrashOptions{}) //nolint:errcheck // nil cannot fail
	}
	if err := task.Notes.BeginAlone(t.ctx, task.Row); err != nil {
		return err
	}
	before := process.Resident(os.Getpid())
	done := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() { noteGrowth(t.ctx, task, before, done) })
	err := t.runWatched(task)
	close(done)
	watcher.Wait()
	if err != nil {
		return err
	}
	return task.Notes.EndAlone(t.ctx)
}

// reportCrashes has Go's runtime copy its last words, as after an abort or a
// fault in C, to a file beside the spool.
func reportCrashes(notes *spool.Notes) error {
	file, err := notes.CrashFile()
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // the runtime has a descriptor of its own
	return debug.SetCrashOutput(file, debug.CrashOptions{})
}

func noteGrowth(ctx context.Context, task *Task, before int64, done <-chan struct{}) {
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for process.Resident(os.Getpid()) < before+steepGrowth {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
	}
	_ = task.Notes.Grew(ctx, task.Row) // without it, the row takes more deaths to fail
}
