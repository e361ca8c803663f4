package removal

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/row"
	"github.com/img2dataset-go/img2dataset-go/internal/similar"
	"github.com/img2dataset-go/img2dataset-go/internal/sorter"
)

// A picture is a stored sample, as far as its copies matter.
type picture struct {
	place place
	area  int64  // of the original
	hash  string // of the download; "" if the shard has none
	look  string // its perceptual hash, if that is needed
	// named pictures go anyway. They count as repeats, but cannot be the one that stays.
	named bool
}

// copies finds the repeated and the duplicate pictures of a whole dataset.
type copies struct {
	Request
	byHash *sorter.Sorter
	finder *similar.Finder // nil unless similar pictures are wanted

	drop    func(p place, cause string) error
	banHash func(hash string)
	packed  []byte
}

func newCopies(ctx context.Context, r Request, space *sorter.Space, drop func(place, string) error, banHash func(string)) *copies {
	c := &copies{Request: r, byHash: space.New(ctx), drop: drop, banHash: banHash}
	if r.Duplicates == similarCopies {
		c.finder = similar.New(ctx, space)
	}
	return c
}

func (c *copies) add(p picture) error {
	if p.hash == "" {
		return c.keep(p)
	}
	sum := sha256.Sum256([]byte(strings.ToLower(p.hash)))
	key := sorter.Key{binary.BigEndian.Uint64(sum[:]), binary.BigEndian.Uint64(sum[8:]), uint64(p.place)}
	c.packed = binary.AppendUvarint(c.packed[:0], uint64(p.area))
	if p.named {
		c.packed = append(c.packed, '!')
	}
	c.packed = append(c.packed, p.look...)
	if c.MaxRepeats > 0 {
		c.packed = append(append(c.packed, ' '), p.hash...)
	}
	return c.byHash.Add(key, c.packed)
}

func unpack(r *sorter.Reader) picture {
	area, size := binary.Uvarint(r.Value)
	p := picture{place: place(r.Key[2]), area: int64(area)}
	rest, named := strings.CutPrefix(string(r.Value[size:]), "!")
	p.named = named
	p.look, p.hash, _ = strings.Cut(rest, " ")
	return p
}

// keep passes on a picture that no equal one displaces.
func (c *copies) keep(p picture) error {
	if c.finder == nil || p.named || p.look == "" {
		return nil
	}
	return c.finder.Add(p.look, p.area, uint64(p.place))
}

func (c *copies) finish() error {
	var g group
	var groupKey [2]uint64
	pictures := c.byHash.Sorted()
	for pictures.Next() {
		if key := [2]uint64(pictures.Key[:2]); key != groupKey {
			if err := c.settle(&g); err != nil {
				return err
			}
			g = group{held: g.held[:0]}
			groupKey = key
		}
		if err := c.join(&g, unpack(pictures)); err != nil {
			return err
		}
	}
	if err := pictures.Err(); err != nil {
		return err
	}
	if err := c.settle(&g); err != nil || c.finder == nil {
		return err
	}
	return c.finder.Finish(byHash{}, func(id, _ uint64) error { return c.drop(place(id), row.CauseRemovedDuplicate) })
}

// A group is the pictures with one hash. They come earliest first, and being equal
// bytes they are equally large.
type group struct {
	size    int
	held    []picture // until it is known whether there are too many
	hasKept bool
}

func (c *copies) join(g *group, p picture) error {
	g.size++
	if !p.named {
		g.held = append(g.held, p)
	}
	if g.size <= c.MaxRepeats {
		return nil
	}
	if c.MaxRepeats > 0 && g.size == c.MaxRepeats+1 {
		c.banHash(p.hash)
	}
	return c.settle(g)
}

func (c *copies) settle(g *group) (err error) {
	for _, p := range g.held {
		switch {
		case c.MaxRepeats > 0 && g.size > c.MaxRepeats:
			err = c.drop(p.place, row.CauseRemovedRepeat)
		case c.Duplicates != "" && g.hasKept:
			err = c.drop(p.place, row.CauseRemovedDuplicate)
		default:
			g.hasKept = true
			err = c.keep(p)
		}
		if err != nil {
			return err
		}
	}
	g.held = g.held[:0]
	return nil
}
