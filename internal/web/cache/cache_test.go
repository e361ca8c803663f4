package cache

import (
	"testing"
	"time"
)

func TestKeepsWhatIsUsedAndStaysBounded(t *testing.T) {
	c := New[int, int](10)
	c.Put(-1, 42)
	for i := range 1000 {
		c.Put(i, 1)
		if c.Get(-1) != 42 {
			t.Fatalf("lost the entry in use after %d others", i)
		}
	}
	if held := len(c.shards[0].young) + len(c.shards[0].old); c.Get(0) != 0 || held > 20 {
		t.Errorf("holds %d entries, and %d for the oldest", held, c.Get(0))
	}
}

func TestCacheIsBoundedAndKeepsWhatIsUsed(t *testing.T) {
	const size = 10_000
	c := NewSharded[int, int](size)
	later := time.Now().Add(time.Hour)
	c.PutUntil(-1, 1, 1, later)
	for i := range 20 * size {
		c.PutUntil(i, 1, 1+i%2, later)
		if c.Get(-1) == 0 || i >= 100 && i%97 == 0 && c.Get(i-100) == 0 {
			t.Fatalf("after %d entries a busy or a recent one is gone", i)
		}
	}
	weight := 0
	for i := range c.shards {
		for _, generation := range []map[int]entry[int]{c.shards[i].young, c.shards[i].old} {
			for _, e := range generation {
				weight += e.weight
			}
		}
	}
	if weight > size || weight < size/2 {
		t.Errorf("a cache of %d holds %d", size, weight)
	}
}
