// Package wandb logs a run to Weights & Biases, through the user's own Python
// package. Nothing that goes wrong there holds up or fails the run.
package wandb

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

const (
	// The time between points grows with the run, so that a week has about 10,000.
	firstInterval = time.Second
	lastInterval  = time.Minute
	// finishTimeout is for W&B to take the summary, once the work is done.
	finishTimeout = time.Minute
)

// Logs reports whether a command is one that launches workers on rows, and so logs.
func Logs(command string) bool {
	return slices.Contains([]string{"download", "launch", "resume", "retry", "export"}, command)
}

// A Run is one run in W&B. It begins with the first progress, so a command that
// is refused leaves none.
type Run struct {
	first         message
	notify        func(string)
	finishTimeout time.Duration

	begin    sync.Once
	messages chan message
	cancel   context.CancelFunc // nil until it has begun
	ended    chan struct{}

	mu            sync.Mutex
	start, nextAt time.Time
}

// New starts nothing yet.
func New(command string, config prepare.Config, notify func(string)) *Run {
	return &Run{
		first: opening(command, config), notify: notify, finishTimeout: finishTimeout,
		messages: make(chan message, 64), ended: make(chan struct{}), start: time.Now(),
	}
}

// Watch returns a function that logs progress, and passes it on to show.
func (r *Run) Watch(show func(worker.Progress)) func(worker.Progress) {
	return func(p worker.Progress) {
		show(p)
		r.begin.Do(r.connect)
		r.mu.Lock()
		defer r.mu.Unlock()
		now := time.Now()
		if now.Before(r.nextAt) {
			return
		}
		elapsed := now.Sub(r.start)
		r.nextAt = now.Add(min(max(elapsed/20, firstInterval), lastInterval))
		select {
		case r.messages <- message{Progress: pointOf(p, elapsed)}:
		default: // W&B is behind, and the next point has the totals too
		}
	}
}

func (r *Run) connect() {
	ctx, cancel := context.WithCancel(context.Background())
	r.cancel = cancel
	go func() {
		defer close(r.ended)
		err := runLogger(ctx, r.first, r.messages, r.notify)
		switch {
		case ctx.Err() != nil:
			r.notify(fmt.Sprintf("W&B did not finish within %v, so its run may be incomplete; without a network, set WANDB_MODE=offline", r.finishTimeout))
		case err != nil:
			r.notify(err.Error())
		}
	}()
}

// Finish logs the last progress and the summary, and waits for W&B to take them.
func (r *Run) Finish(p worker.Progress, summary any, failure error) {
	if failure == nil {
		r.begin.Do(r.connect)
	}
	r.begin.Do(func() {})
	if r.cancel == nil {
		return
	}
	defer r.cancel()
	defer time.AfterFunc(r.finishTimeout, r.cancel).Stop()
	last := message{Progress: pointOf(p, time.Since(r.start)), Summary: summary, Failed: failure != nil}
	select {
	case r.messages <- last:
	case <-r.ended:
	}
	<-r.ended
}
