package resolver

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"github.com/img2dataset-go/img2dataset-go/internal/web/cache"
)

// store keeps answers, and merges identical questions that are under way.
type store struct {
	answers *cache.Cache[question, *answer]
	flights flights[question, *answer]
	era     atomic.Int64 // failures from an earlier one are void
}

func (s *store) forgetFailures() { s.era.Add(1) }

func (s *store) get(q question) *answer {
	a := s.answers.Get(q)
	if a != nil && a.failure != nil && a.era != s.era.Load() {
		return nil
	}
	return a
}

// put weighs the answer, so that servers with huge ones cannot fill the memory.
func (s *store) put(q question, a *answer) {
	size := 0
	for _, rr := range a.records {
		size += dns.Len(rr)
	}
	s.answers.PutUntil(q, a, 1+size/128, a.expires)
}

// fill returns the answer that resolve gives to this caller or to another one.
// A timeout or a server failure is an answer too, and is kept briefly.
func (s *store) fill(ctx context.Context, q question, resolve func() (*answer, error)) (*answer, error) {
	return s.flights.do(ctx, q, func() (*answer, error) {
		if a := s.get(q); a != nil {
			return a, nil
		}
		era := s.era.Load()
		a, err := resolve()
		if isRemote(err) {
			a, err = &answer{failure: err, era: era, expires: time.Now().Add(briefTTL)}, nil
		}
		if err == nil {
			s.put(q, a)
		}
		return a, err
	})
}

// isRemote reports whether an error is a name's or a server's fault.
func isRemote(err error) bool {
	return errors.Is(err, ErrTimeout) || errors.Is(err, ErrServerFailure)
}

// flights lets one caller do the work for all who want the same key. The work
// runs on that caller's goroutine; if its context ends, another takes over.
type flights[K comparable, V any] struct{ running sync.Map }

type flight[V any] struct {
	done      chan struct{}
	value     V
	err       error
	abandoned bool
}

func (fs *flights[K, V]) do(ctx context.Context, key K, work func() (V, error)) (value V, err error) {
	mine := &flight[V]{done: make(chan struct{})}
	for {
		found, busy := fs.running.LoadOrStore(key, mine)
		if !busy {
			break
		}
		other := found.(*flight[V])
		select {
		case <-other.done:
			if !other.abandoned {
				return other.value, other.err
			}
		case <-ctx.Done():
			return value, ctx.Err()
		}
	}
	mine.value, mine.err = work()
	mine.abandoned = mine.err != nil && ctx.Err() != nil
	fs.running.Delete(key)
	close(mine.done)
	return mine.value, mine.err
}
