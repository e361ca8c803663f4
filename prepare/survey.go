package prepare

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/system/arith"
)

// parallelFiles is how many files are looked at at once, to hide a store's latency.
const parallelFiles = 16

// A count is what is known of one file without reading it through.
type count struct {
	size, rows int64
	exact      bool
}

// totals is what is known of a whole list.
type totals struct {
	rows   int64
	shards int
	exact  bool
}

func (t totals) enter(m *Manifest) {
	if t.exact || !m.Complete {
		m.Rows, m.Shards, m.RowsExact, m.Complete = t.rows, t.shards, t.exact, t.exact
	}
}

// add sums counts. Files with no count are taken to be as dense as the others,
// and files with no size as large.
func (l *List) add(counts []count) totals {
	t := totals{exact: true}
	var rows, size, files float64
	for _, c := range counts {
		if c.rows > 0 && c.size > 0 {
			rows, size, files = rows+float64(c.rows), size+float64(c.size), files+1
		}
	}
	for _, c := range counts {
		if l.allowed(1, t.rows) == 0 {
			break
		}
		if !c.exact && c.rows == 0 && files > 0 {
			c.rows = int64(rows / files)
			if c.size > 0 {
				c.rows = int64(rows / size * float64(c.size))
			}
		}
		taken := l.allowed(c.rows, t.rows)
		t.rows, t.shards, t.exact = t.rows+taken, t.shards+l.shardsFor(taken), t.exact && c.exact
	}
	if l.isOneFile() {
		return totals{rows: l.mostChosen(t.rows)}
	}
	if !t.exact {
		t.shards = 0
	}
	return t
}

// roughTotals goes by the files that OpenList has seen.
func (l *List) roughTotals() totals {
	counts := make([]count, len(l.files))
	for i, s := range l.first() {
		counts[i] = count{s.Size(), s.table.Rows, s.table.Exact}
	}
	return l.add(counts)
}

// eachFile visits the files that are not pipes, several at once.
func (l *List) eachFile(ctx context.Context, visit func(ctx context.Context, index int, s *listFile) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	for index, s := range l.files {
		if s.pipe == nil && groupCtx.Err() == nil {
			group.Go(func() error { return visit(groupCtx, index, s) })
		}
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

func (l *List) statAll(ctx context.Context) error {
	return l.eachFile(ctx, func(ctx context.Context, _ int, file *listFile) error {
		_, err := file.stat(ctx)
		return file.annotate(err)
	})
}

// fingerprintAll returns Fingerprint.All. It opens no file that the ledger knows.
func (l *List) fingerprintAll(ctx context.Context, ledger *ledger) (string, error) {
	err := l.eachFile(ctx, func(ctx context.Context, index int, s *listFile) error {
		_, _, err := ledger.file(ctx, index, s)
		return err
	})
	if err != nil {
		return "", err
	}
	return joinHashes(l.files), nil
}

// survey counts what it can of every file: exactly, if all have footers.
func (l *List) survey(ctx context.Context, ledger *ledger) (totals, error) {
	counts := make([]count, len(l.files))
	footers := l.files[0].table.Exact
	err := l.eachFile(ctx, func(ctx context.Context, index int, s *listFile) error {
		now, saved, err := ledger.file(ctx, index, s)
		counts[index].size = now.Size
		isCheap := footers || s.table != nil
		if saved != nil && saved.Rows != uncounted {
			counts[index].rows, counts[index].exact = saved.Rows, true
		} else if err == nil && isCheap {
			t, err := l.describe(ctx, s)
			if err != nil {
				return err
			}
			counts[index].rows, counts[index].exact = t.Rows, t.Exact
		}
		if err == nil && saved == nil && l.isOneFile() {
			// The splitter notes no single files then, and a resume would open each for its hash.
			return ledger.putFile(ctx, index, now)
		}
		return err
	})
	return l.add(counts), err
}

// shardsFor returns how many shards a file of so many rows makes.
func (l *List) shardsFor(rows int64) int {
	return int(arith.DivideUp(rows, int64(l.config.NumberSamplePerShard)))
}

// allowed returns how many of rows --max_rows lets follow those taken.
func (l *List) allowed(rows, taken int64) int64 {
	if l.config.MaxRows > 0 {
		return min(rows, l.config.MaxRows-taken)
	}
	return rows
}

// survey enters the totals and the fingerprint that take a look at every file.
func (p *Plan) survey(ctx context.Context, list *List, ledger *ledger, warn func(string)) {
	m := p.Manifest()
	isKnown := m.Complete && m.Input.All != ""
	if isKnown || len(list.files) <= firstFiles {
		return
	}
	found, err := list.survey(ctx, ledger)
	if err == nil {
		err = p.update(ctx, func(m *Manifest) error {
			found.enter(m)
			m.Input.All = joinHashes(list.files)
			return nil
		})
	}
	// Any other trouble stops the writing too, or is mended when that ends.
	if errors.As(err, new(listError)) && ctx.Err() == nil && list.config.MaxRows == 0 && ledger.markStopped(ctx, err) == nil {
		warn("the run will stop at a later file unless that is mended by then: " + err.Error())
	}
}
