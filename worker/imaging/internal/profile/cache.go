package profile

import (
	"crypto/sha256"
	"sync"
)

// cacheBytes holds some hundred ordinary profiles and a few of inks.
const cacheBytes = 8 << 20

// A Cache keeps the transforms of recent profiles. The zero value is ready, and it is safe
// for concurrent use.
type Cache struct {
	known sync.Map // *Transform by SHA-256
	// making lets one profile be read at a time, which bounds the library's memory.
	making sync.Mutex
	held   int
}

// Transform returns nil if there is nothing to convert by: the profile is empty, broken,
// past our limits, or sRGB in effect.
func (c *Cache) Transform(data []byte) *Transform {
	if len(data) == 0 || len(data) > maxSize {
		return nil
	}
	key := sha256.Sum256(data)
	t, ok := c.known.Load(key)
	if !ok {
		return c.add(key, data)
	}
	return t.(*Transform)
}

func (c *Cache) add(key [sha256.Size]byte, data []byte) *Transform {
	const entryBytes, lightBytes = 256, 12
	c.making.Lock()
	defer c.making.Unlock()
	if t, ok := c.known.Load(key); ok {
		return t.(*Transform)
	}
	t, size := transformOf(data), entryBytes
	if t != nil {
		size += lightBytes * (256*len(t.shares) + len(t.grid))
	}
	if c.held+size > cacheBytes {
		c.known.Clear()
		c.held = 0
	}
	c.held += size
	c.known.Store(key, t)
	return t
}

func transformOf(data []byte) *Transform {
	defer func() { _ = recover() }() // a broken profile is none
	s := read(data)
	if s == nil {
		return nil
	}
	t := newTransform(s)
	if t.isSRGB() {
		return nil
	}
	return t
}
