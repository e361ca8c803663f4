package prepare

import (
	"context"
	"fmt"
	"io"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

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
		err := s.do(ctx, t, before)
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
		s.setUnderWay()
		return nil
	})
	return nil
}

func (s *splitter) do(ctx context.Context, t, before *shardTask) (err error) {
	var staged storage.Staged
	if t.write {
		staged, err = s.plan.store.Stage(ctx, s.plan.shardName(t.id), s.scratch)
		if err != nil {
			return err
		}
		defer staged.Abort()
	}
	digest, err := s.fill(t, staged)
	if err != nil || !t.whole {
		return err
	}
	if err := before.awaitChecked(ctx); err != nil {
		return err
	}
	if t.digest != "" && t.digest != digest {
		return s.plan.mismatch(fmt.Sprintf("%s has changed, as rows %d to %d are not those that made shard %d",
			t.flaws.source.Name(), t.firstRow+1, t.firstRow+int64(t.rows), t.id))
	}
	close(t.checked)
	if !t.write {
		return nil
	}
	// The digest comes first, so that no worker has rows that the ledger lacks.
	if t.digest == "" {
		if err := s.book.putDigest(ctx, t.id, digest); err != nil {
			return err
		}
	}
	token, err := staged.Seal()
	if err != nil {
		return err
	}
	return s.plan.store.Publish(ctx, s.plan.shardName(t.id), token)
}

// fill takes a task's rows, writes them to out if that is not nil, and returns
// their digest.
func (s *splitter) fill(t *shardTask, out io.Writer) (digest string, err error) {
	if !t.needsRows() {
		<-t.parts // which only ends
		return "", nil
	}
	maker, ok := s.makers.Get().(*shardMaker)
	if !ok {
		maker, err = newShardMaker(s.list)
		if err != nil {
			return "", err
		}
	}
	maker.begin(t, out)
	for p := range t.parts {
		if err := maker.addPart(p); err != nil {
			return "", err
		}
		s.room.Release(p.weight())
	}
	sum, err := maker.end()
	s.makers.Put(maker)
	return hashText(sum), err
}
