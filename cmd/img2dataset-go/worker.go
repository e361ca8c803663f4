package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/img2dataset-go/img2dataset-go/cmd/img2dataset-go/internal/rank"
	_ "github.com/img2dataset-go/img2dataset-go/cmd/img2dataset-go/internal/timerslack" // saves CPU
	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/system/process"
	"github.com/img2dataset-go/img2dataset-go/internal/system/version"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// exitDeadline keeps the promise of 5 s even on a disk that does not answer.
const exitDeadline = 4700 * time.Millisecond

func runWorker(ctx context.Context, c *call) error {
	opts, err := c.workerOptions()
	if err != nil {
		return err
	}
	if want := c.text("expect_version"); want != "" && want != version.String() {
		return fmt.Errorf("this node has %s %s, but the launcher is %s; use one build everywhere", program, version.String(), want)
	}
	if opts.Launch == "" {
		c.warnIfSlow()
	}
	if c.on("watch_stdin") {
		signal.Ignore(syscall.SIGPIPE) // our output leads to the launcher, too
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			c.stop(signalError{syscall.SIGHUP})
		}()
	}
	defer context.AfterFunc(ctx, func() {
		if stopped, ok := errors.AsType[signalError](context.Cause(ctx)); ok {
			time.AfterFunc(exitDeadline, func() { os.Exit(stopped.exitCode()) })
		}
	})()
	tuneCollector()

	var used prepare.Config
	var r recap
	opts.Override = func(config *prepare.Config) error {
		err := c.apply(config)
		used = *config
		used.OutputFolder = cmp.Or(opts.Dataset, config.OutputFolder)
		if opts.Launch == "" {
			c.warnOfBlockLists(ctx, used)
			c.willResume(used)
			r.remedies = c.remedies(used)
		}
		return err
	}
	progress, err := worker.Run(process.Own(ctx), opts)
	c.screen.addEarlierRun(&progress)
	if errors.Is(err, row.ErrHung) && opts.Launch == "" && ctx.Err() == nil {
		c.screen.startAfresh(progress) // there is no supervisor to do it
	}
	workedAlone := opts.Launch == "" && progress.NewRows > 0
	if err == nil || workedAlone {
		distribute.AfterWorker(ctx, used, opts.Assignment, distribute.Options{Notify: c.screen.notify})
	}
	if hasSummary(progress, err) {
		c.screen.summary(r, progress, used.OutputFolder, err)
	}
	return err
}

func (c *call) workerOptions() (opts worker.Options, err error) {
	opts = worker.Options{
		Plan: c.text("input"), Dataset: c.text("output_folder"), S3Endpoint: c.text("s3_endpoint"), Range: c.text("range"),
		Assignment: worker.Assignment{Launch: c.text("launch"), Name: c.text("name"), Cluster: c.on("cluster"), Pass: c.text("pass")},
		Notify:     c.screen.notify, Progress: c.screen.progress,
	}
	opts.Workers, opts.WorldSize = c.number("workers"), c.number("world_size")
	if c.text("rank") == "auto" {
		opts.Rank, opts.WorldSize, err = rank.Detect(os.Getenv, opts.WorldSize)
	} else {
		opts.Rank, err = c.number("rank"), checkCount("rank", c.text("rank"))
	}
	switch {
	case err != nil:
		return opts, usageError{err}
	case c.has("rank") != (opts.WorldSize > 0):
		return opts, usagef("give both --rank and --world_size, or --rank auto")
	case c.has("rank") && opts.Rank >= opts.WorldSize:
		return opts, usagef("--rank %d does not fit --world_size %d; ranks count from 0", opts.Rank, opts.WorldSize)
	}
	return opts, nil
}

// tuneCollector sets a worker's garbage collector, unless GOGC does.
func tuneCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	// Collecting a heap of a few MiB only delays the first request, so the next
	// collection waits for about 20 MiB. From then on they come early: the heap
	// is mostly pooled bodies, which cost nothing to scan.
	debug.SetGCPercent(500)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, 50)
}

// earlierVariable carries an earlierRun from a process to the one that replaces it.
const earlierVariable = "IMG2DATASET_GO_EARLIER_RUN"

// An earlierRun is what a worker did before it started afresh, for its summary.
type earlierRun struct {
	Start    time.Time
	Progress worker.Progress
}

// addEarlierRun adds to p, and to the screen's time, what the processes before
// this one did.
func (s *screen) addEarlierRun(p *worker.Progress) {
	var earlier earlierRun
	if json.Unmarshal([]byte(os.Getenv(earlierVariable)), &earlier) != nil {
		return // there were none
	}
	s.start = earlier.Start
	p.AddShards(earlier.Progress)
}

// startAfresh replaces this process by a new one with the same arguments, which
// ends a thread that hangs. It returns only if that cannot be done.
func (s *screen) startAfresh(p worker.Progress) {
	self, err := os.Executable()
	if err != nil {
		return
	}
	earlier, err := json.Marshal(earlierRun{s.start, p})
	if err != nil || os.Setenv(earlierVariable, string(earlier)) != nil {
		return
	}
	s.close()
	_ = syscall.Exec(self, os.Args, os.Environ()) // the caller reports why it was needed
}
