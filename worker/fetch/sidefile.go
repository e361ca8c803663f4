package fetch

import (
	"errors"
	"sync"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/web/cache"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
)

// How long a side file is kept.
const (
	sideFileLife    = 24 * time.Hour // as RFC 9309 says of robots.txt
	sideFailureLife = time.Minute    // so that a passing failure bars few rows
)

// sideFiles keeps what was made of files that rows need first: a robots.txt, or a
// certificate. Each is fetched once, as a row of its own, and so with the same
// guard, limits, retries and care.
type sideFiles[K comparable, V any] struct {
	files *cache.Cache[K, sideFile[V]]
	limit int64 // of the bytes that are read
	read  sideReader[K, V]

	mu      sync.Mutex
	waiting map[K][]*entry // has a key while its file is being fetched
}

// A sideReader gets a file's body or its failure, and also reports whether that may pass.
type sideReader[K, V any] func(key K, body []byte, failure *Failure) (value V, passing bool)

type sideFile[V any] struct {
	value   V
	expires time.Time
}

func newSideFiles[K comparable, V any](kept int, limit int64, read sideReader[K, V]) *sideFiles[K, V] {
	return &sideFiles[K, V]{files: cache.New[K, sideFile[V]](kept), limit: limit, read: read, waiting: map[K][]*entry{}}
}

// known gives nothing of a file that has expired.
func (s *sideFiles[K, V]) known(key K) (value V, ok bool) {
	file := s.files.Get(key)
	if !time.Now().Before(file.expires) {
		return value, false
	}
	return file.value, true
}

// await has a file fetched, unless it is known or on its way, and then routes the
// waiters again. The client's lock must not be held.
func (s *sideFiles[K, V]) await(c *Client, key K, target *policy.Target, g *group, waiters ...*entry) {
	s.mu.Lock()
	_, known := s.known(key)
	waiting, begun := s.waiting[key]
	if !known {
		s.waiting[key] = append(waiting, waiters...)
	}
	s.mu.Unlock()
	switch {
	case known:
		c.routeAll(waiters)
	case !begun:
		s.fetch(c, key, target, g)
	}
}

func (s *sideFiles[K, V]) fetch(c *Client, key K, target *policy.Target, g *group) {
	e := newEntry(func(response *Response, err error) {
		s.keep(key, response, err)
		s.mu.Lock()
		waiting := s.waiting[key]
		delete(s.waiting, key)
		s.mu.Unlock()
		c.routeAll(waiting)
	})
	e.At = target
	e.sideLimit = s.limit
	c.mu.Lock()
	c.enter(e, g)
	c.mu.Unlock()
	c.route(e)
}

func (c *Client) routeAll(entries []*entry) {
	for _, e := range entries {
		c.route(e)
	}
}

// keep keeps nothing of a request that was cancelled.
func (s *sideFiles[K, V]) keep(key K, response *Response, err error) {
	var body []byte
	failure, failed := errors.AsType[*Failure](err)
	if err == nil {
		defer response.Release()
		body = response.Body
	} else if !failed {
		return
	}
	value, passing := s.read(key, body, failure)
	life := sideFileLife
	if passing {
		life = sideFailureLife
	}
	s.files.Put(key, sideFile[V]{value, time.Now().Add(life)})
}
