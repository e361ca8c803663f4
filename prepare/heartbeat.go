package prepare

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job/heartbeat"
	"github.com/img2dataset-go/img2dataset-go/internal/system/process"
)

const (
	beatInterval = 15 * time.Second
	// beatTimeout outlasts NFS's caching of names, which is a minute at most.
	beatTimeout = 90 * time.Second
	// shutdownTimeout bounds the writing of why a prepare stopped.
	shutdownTimeout = 3 * time.Second
)

// A beat is the file that says that one prepare is running, or why it stopped.
type beat struct {
	Process process.ID `json:"process"`
	Count   int        `json:"count"`
	Error   string     `json:"error,omitempty"`
}

// A runningBeat rewrites the beat of this process until it is ended.
type runningBeat struct {
	plan    *Plan
	id      string
	unlink  func() bool // from the context that would end it
	stop    context.CancelFunc
	stopped chan struct{}
	ending  sync.Once
}

// scratchOf is the folder of the half-written shards of one prepare.
func scratchOf(id string) string { return preparingDir + "/" + id }

// keepAlive makes the plan count as being prepared until ctx ends.
func (p *Plan) keepAlive(ctx context.Context) (*runningBeat, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	running := p.beat != nil && p.beat.unlink()
	if !running {
		b := &runningBeat{plan: p, id: rand.Text(), stopped: make(chan struct{})}
		if err := p.beats.Put(ctx, b.id, beat{Process: process.Self()}); err != nil {
			return nil, err
		}
		var beating context.Context
		beating, b.stop = context.WithCancel(context.WithoutCancel(ctx))
		go b.run(beating)
		p.beat = b
	}
	b := p.beat
	b.unlink = context.AfterFunc(ctx, func() { _ = b.end(ctx.Err()) }) // workers time out otherwise
	return b, nil
}

// Close tells workers that no Write will follow Create. After Write, and for a
// plan from Open, it does nothing.
func (p *Plan) Close() error { return p.endBeat(nil) }

func (p *Plan) endBeat(cause error) error {
	p.mu.Lock()
	b := p.beat
	p.beat = nil
	p.mu.Unlock()
	if b == nil {
		return nil
	}
	b.unlink()
	return b.end(cause)
}

func (b *runningBeat) run(ctx context.Context) {
	defer close(b.stopped)
	count := 0
	// A store that keeps failing fails the shards too, which is reported. Until then we go on.
	for ctx.Err() == nil {
		_ = heartbeat.Keep(ctx, beatInterval, func() error {
			count++
			return b.plan.beats.Put(ctx, b.id, beat{Process: process.Self(), Count: count})
		})
	}
}

// end removes the beat, or leaves the cause in it.
func (b *runningBeat) end(cause error) (err error) {
	b.ending.Do(func() {
		b.stop()
		<-b.stopped
		ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
		defer cancel()
		if errors.Is(cause, context.Canceled) {
			cause = errors.New("it was interrupted")
		}
		if cause != nil {
			err = b.plan.beats.Put(ctx, b.id, beat{Error: cause.Error()})
		}
		// On a full disk there is no room for the cause, but the beat must end.
		if cause == nil || err != nil {
			err = b.plan.beats.Remove(ctx, b.id)
		}
		err = errors.Join(err, b.plan.store.Remove(ctx, scratchOf(b.id)))
	})
	return err
}

// sweep removes what earlier prepares left.
func (b *runningBeat) sweep(ctx context.Context) error {
	beats := b.plan.beats
	all, err := beats.All(ctx)
	if err != nil {
		return err
	}
	now, err := beats.Time(ctx, b.id)
	if err != nil {
		return err
	}
	for _, found := range all {
		if found.Beat.Error == "" && isAlive(found, 10*beatTimeout, now) {
			continue
		}
		if err := errors.Join(b.plan.store.Remove(ctx, scratchOf(found.ID)), beats.Remove(ctx, found.ID)); err != nil {
			return err
		}
	}
	return nil
}

func isAlive(found heartbeat.Found[beat], patience time.Duration, now time.Time) bool {
	return !found.Damaged && found.Within(patience, now) && !found.Beat.Process.KnownDead()
}

// prepareStatus returns "" if a prepare is running, and otherwise what became of
// it. It only reads, so it goes by whether a beat changes.
func (p *Plan) prepareStatus(ctx context.Context) (string, error) {
	all, err := p.beats.All(ctx)
	if err != nil {
		return "", err
	}
	status, failure := "no prepare is running", ""
	for _, found := range all {
		switch {
		case found.Beat.Error != "":
			failure = max(failure, fmt.Sprintf("prepare stopped (%s)", found.Beat.Error))
		case isAlive(found, p.patience, time.Time{}):
			return "", nil
		default:
			status = "no prepare is running, as the last one died"
		}
	}
	return cmp.Or(failure, status), nil
}
