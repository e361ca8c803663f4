package sources

import (
	"bytes"
	"cmp"
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/worker/looks"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A look decodes pictures, since rows are chosen by columns that their sources may lack.
// What it finds goes into the plan, so the values that are saved are those that were tested.
type look struct {
	*looks.Looker
	needed []string
	// announce is called before each picture is decoded.
	announce func()
}

// lookFor returns nil unless the options ask for one of the columns.
func (r *reader) lookFor(c config.Config, columns []string) (*look, error) {
	looker, err := looks.New(c)
	if err != nil {
		return nil, err
	}
	l := &look{Looker: looker}
	for _, column := range looker.Columns() {
		if slices.Contains(columns, column.Name) {
			l.needed = append(l.needed, column.Name)
		}
	}
	if l.needed == nil {
		return nil, nil
	}
	l.announce = sync.OnceFunc(func() {
		r.notify("decoding the pictures on this machine, to choose rows by " + strings.Join(l.needed, ", ") +
			"; for a large source it is quicker to export it with that column first, and to choose from the result")
	})
	return l, nil
}

// lacks reports whether a row's picture must be decoded. A nil look needs none.
func (l *look) lacks(o *writer.Outcome) bool {
	if l == nil || o.Status != writer.Success {
		return false
	}
	return slices.ContainsFunc(l.needed, func(name string) bool { return o.Columns[name] == nil })
}

func (l *look) fill(ctx context.Context, o *writer.Outcome, picture []byte) error {
	l.announce()
	return l.Fill(ctx, o, picture)
}

// outcomesOf returns those of a batch of a dataset's rows.
func (l *look) outcomesOf(ctx context.Context, stored *writer.Stored, b *batch) (outcomes []writer.Outcome, err error) {
	outcomes = make([]writer.Outcome, b.length)
	var decoding errgroup.Group
	decoding.SetLimit(2 * runtime.GOMAXPROCS(0))
	defer func() { err = cmp.Or(err, decoding.Wait()) }()
	for i := range outcomes {
		outcomes[i], err = stored.Outcome(b.first + i)
		if err != nil {
			return nil, err
		}
		if !l.lacks(&outcomes[i]) {
			continue
		}
		whole, err := stored.OutcomeWithImage(b.first + i)
		if err != nil {
			return nil, err
		}
		picture := bytes.Clone(whole.Image)
		decoding.Go(func() error { return l.fill(ctx, &outcomes[i], picture) })
	}
	return outcomes, nil
}
