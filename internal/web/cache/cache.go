// Package cache is a bounded map that forgets the entries which went unused for longest. It
// starts no goroutine and allocates nothing ahead. A cache that admits by frequency would not
// do: a host resolved ahead of its fetch has been seen once, and must still be there.
package cache

import (
	"hash/maphash"
	"sync"
	"time"
)

// Shards keep the cores of a large machine off each other's locks.
const (
	mostShards = 64
	leastShard = 256
)

// A Cache is safe for concurrent use.
type Cache[K comparable, V any] struct {
	seed   maphash.Seed
	shards []shard[K, V]
	limit  int // the weight of one generation in one shard
}

// A shard holds two generations. When the young one is full it becomes the
// old one, and whatever was not used during its time is gone.
type shard[K comparable, V any] struct {
	mu         sync.Mutex
	young, old map[K]entry[V]
	weight     int
}

type entry[V any] struct {
	value   V
	weight  int
	expires time.Time // zero for never
}

// New returns a Cache that keeps at least so many entries, and at most twice as many.
func New[K comparable, V any](least int) *Cache[K, V] {
	return &Cache[K, V]{seed: maphash.MakeSeed(), shards: make([]shard[K, V], 1), limit: least}
}

// NewSharded returns a Cache for many cores, which keeps at most some weight.
func NewSharded[K comparable, V any](most int) *Cache[K, V] {
	shards := min(max(most/leastShard, 1), mostShards)
	return &Cache[K, V]{seed: maphash.MakeSeed(), shards: make([]shard[K, V], shards), limit: max(most/shards/2, 1)}
}

func (c *Cache[K, V]) shard(key K) *shard[K, V] {
	if len(c.shards) == 1 {
		return &c.shards[0]
	}
	return &c.shards[maphash.Comparable(c.seed, key)%uint64(len(c.shards))]
}

// Get returns the zero V for a key that is absent or has expired.
func (c *Cache[K, V]) Get(key K) (value V) {
	s := c.shard(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	e, isYoung := s.young[key]
	isOld := false
	if !isYoung {
		e, isOld = s.old[key]
	}
	if !e.expires.IsZero() && time.Until(e.expires) <= 0 {
		return value
	}
	if isOld {
		s.put(key, e, c.limit)
	}
	return e.value
}

// Put adds an entry of weight 1 that does not expire.
func (c *Cache[K, V]) Put(key K, value V) { c.PutUntil(key, value, 1, time.Time{}) }

// PutUntil adds an entry that counts as so many, and expires.
func (c *Cache[K, V]) PutUntil(key K, value V, weight int, expires time.Time) {
	s := c.shard(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.put(key, entry[V]{value, weight, expires}, c.limit)
}

// Remove takes an entry out, if it is there.
func (c *Cache[K, V]) Remove(key K) {
	s := c.shard(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.weight -= s.young[key].weight
	delete(s.young, key)
	delete(s.old, key)
}

func (s *shard[K, V]) put(key K, e entry[V], limit int) {
	s.weight += e.weight - s.young[key].weight
	if s.young == nil || s.weight > limit {
		s.old, s.young, s.weight = s.young, make(map[K]entry[V], len(s.young)), e.weight
	}
	delete(s.old, key)
	s.young[key] = e
}
