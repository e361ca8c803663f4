// Package backoff is how everything here waits before it tries again.
package backoff

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"
)

// Sleep waits, unless the context ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A Backoff gives waits that grow from First up to Most. Each is shortened by
// up to half, by chance, so that many processes do not come back together.
type Backoff struct {
	First, Most time.Duration
	// Growth is the factor from one wait to the next; 0 means 2.
	Growth float64

	last time.Duration
}

// Next returns the next wait.
func (b *Backoff) Next() time.Duration {
	grown := time.Duration(float64(b.last) * cmp.Or(b.Growth, 2))
	b.last = min(max(grown, b.First), b.Most)
	return b.last - rand.N(b.last/2+1)
}

// Sleep sits out the next wait, unless the context ends first.
func (b *Backoff) Sleep(ctx context.Context) error { return Sleep(ctx, b.Next()) }

// Reset begins again from First.
func (b *Backoff) Reset() { b.last = 0 }
