package prepare

import (
	"context"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// Hooks steer and follow a Write. Any may be nil. They are called from several
// goroutines, but none of them twice at once.
type Hooks struct {
	// Want says whether a shard is to be written, or only counted. It may be
	// asked more than once, and about ids that the list turns out not to have.
	Want func(id int) bool
	// Wait is called, in order, before each wanted shard. It may block for as
	// long as it likes, to bound how far ahead the plan gets.
	Wait func(ctx context.Context, id int) error
	// Written is called, in order, once a wanted shard can be opened, also if
	// it was there before.
	Written func(id, rows int)
	// Warn takes a line about the list that the user should see.
	Warn func(message string)
}

// filled returns hooks of which none is nil.
func (h Hooks) filled() Hooks {
	if h.Want == nil {
		h.Want = func(int) bool { return true }
	}
	if h.Wait == nil {
		h.Wait = func(context.Context, int) error { return nil }
	}
	if h.Written == nil {
		h.Written = func(int, int) {}
	}
	var warning sync.Mutex
	warn := h.Warn
	h.Warn = func(message string) {
		warning.Lock()
		defer warning.Unlock()
		if warn != nil {
			warn(message)
		}
	}
	return h
}

const (
	// partsAhead lets the reader hand over a shard of the default size whole,
	// and go on to the next.
	partsAhead = 20
	// bytesAhead bounds the parts that wait, for all shards together.
	bytesAhead = 16 << 20
)

// A shardTask writes one shard, or checks it, or only announces it.
type shardTask struct {
	id       int
	form     column.Form
	flaws    *flaws
	firstRow int64  // within its file
	wanted   bool   // by the hooks
	write    bool   // as it is not there
	digest   string // that it must come to, or ""

	parts chan part
	// rows and whole are the splitter's until parts is closed.
	rows  int
	whole bool
	// checked is closed once this shard and all before it have the right
	// digests, and announced once the hooks have heard of them.
	checked, announced chan struct{}
}

func (t *shardTask) needsRows() bool { return t.write || t.digest != "" }

// send hands rows to a task, if there is one.
func (s *splitter) send(ctx context.Context, t *shardTask, p part) error {
	if t == nil {
		return nil
	}
	t.rows += p.to - p.from
	if !t.needsRows() {
		return nil
	}
	if err := s.room.Acquire(ctx, p.weight()); err != nil {
		return err
	}
	select {
	case t.parts <- p:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// end says that no more rows come. A shard that is not whole is dropped.
func (t *shardTask) end(whole bool) {
	t.whole = whole
	close(t.parts)
}

func await(ctx context.Context, signal <-chan struct{}) error {
	select {
	case <-signal:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *shardTask) awaitChecked(ctx context.Context) error {
	if t == nil {
		return nil
	}
	return await(ctx, t.checked)
}

// start runs a task, once the hooks and the limit on tasks allow it.
func (s *splitter) start(ctx context.Context, t *shardTask) error {
	if t.wanted {
		if err := s.hooks.Wait(ctx, t.id); err != nil {
			return err
		}
	}
	t.parts, t.checked, t.announced = make(chan part, partsAhead), make(chan struct{}), make(chan struct{})
	before := s.latest
	s.latest = t
	s.tasks.Go(func() error {
		err := s.writeShard(ctx, t, before)
		if err != nil || !t.whole {
			return err
		}
		if before != nil {
			if err := await(ctx, before.announced); err != nil {
				return err
			}
		}
		if t.wanted {
			s.hooks.Written(t.id, t.rows)
		}
		close(t.announced)
		s.underWay()
		return nil
	})
	return nil
}

// A part is the rows of a batch that belong to one shard.
type part struct {
	table.Batch
	from, to int
}

// weight is the part's share of its batch's memory. A part that is larger than
// bytesAhead takes all of that, and so goes alone.
func (p part) weight() int64 {
	return min(bytesAhead, p.Bytes()*int64(p.to-p.from)/int64(p.Len))
}
