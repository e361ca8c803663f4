package removal

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/removed"
	"github.com/img2dataset-go/img2dataset-go/internal/row"
	"github.com/img2dataset-go/img2dataset-go/internal/similar"
	"github.com/img2dataset-go/img2dataset-go/internal/sorter"
	"github.com/img2dataset-go/img2dataset-go/worker/likeness"
	"github.com/img2dataset-go/img2dataset-go/worker/search"
)

// A picture is a stored sample, as far as its copies matter.
type picture struct {
	place place
	url   removed.URL
	area  int64  // of the original
	hash  string // of the download; "" if the shard has none
	look  string // its perceptual hash, if that is needed
	// All count as repeats. But a named one goes anyway, and only a sound one can be the one that stays.
	named, sound bool
}

func pictureOf(shard int, r search.Row, sound bool) picture {
	return picture{
		place: placeOf(shard, r.Number), url: r.URL, area: int64(r.OriginalWidth) * int64(r.OriginalHeight),
		hash: r.Hash, look: r.Look, named: r.Cause != "", sound: sound,
	}
}

// copies finds the repeated and the duplicate pictures of a whole dataset.
type copies struct {
	search.Request
	byHash *sorter.Sorter
	finder *similar.Finder // nil unless similar pictures are wanted

	changes *changes
	banHash func(hash string)
	packed  []byte
}

func newCopies(ctx context.Context, r search.Request, space *sorter.Space, into *changes, banHash func(string)) *copies {
	c := &copies{Request: r, byHash: space.New(ctx), changes: into, banHash: banHash}
	if r.Duplicates == search.Similar {
		c.finder = similar.New(ctx, space)
	}
	return c
}

// unsound sorts a picture after the sound ones with its hash.
const unsound = 1 << 63

func (c *copies) add(p picture) error {
	if p.hash == "" {
		return c.keep(p)
	}
	sum := sha256.Sum256([]byte(strings.ToLower(p.hash)))
	key := sorter.Key{binary.BigEndian.Uint64(sum[:]), binary.BigEndian.Uint64(sum[8:]), uint64(p.place)}
	if !p.sound {
		key[2] |= unsound
	}
	c.packed = binary.BigEndian.AppendUint64(c.packed[:0], uint64(p.url))
	c.packed = append(c.packed, flag(p.named))
	c.packed = binary.AppendUvarint(c.packed, uint64(p.area))
	c.packed = append(c.packed, p.look...)
	if c.MaxRepeats > 0 {
		c.packed = append(append(c.packed, ' '), p.hash...)
	}
	return c.byHash.Add(key, c.packed)
}

func unpack(r *sorter.Reader) picture {
	const urlBytes = 8
	area, size := binary.Uvarint(r.Value[urlBytes+1:])
	p := picture{
		place: place(r.Key[2] &^ unsound), sound: r.Key[2]&unsound == 0,
		url: removed.URL(binary.BigEndian.Uint64(r.Value)), named: r.Value[urlBytes] == 1, area: int64(area),
	}
	p.look, p.hash, _ = strings.Cut(string(r.Value[urlBytes+1+size:]), " ")
	return p
}

// keep passes on a picture that no equal one displaces.
func (c *copies) keep(p picture) error {
	if c.finder == nil || p.named || !p.sound {
		return nil
	}
	return c.finder.Add(p.look, p.area, uint64(p.place))
}

// finish has the pixels of pictures with near hashes compared, which rows gives.
func (c *copies) finish(rows *rows) error {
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
	judge, err := likeness.NewJudge(rows.Config, rows.picture)
	if err != nil {
		return err
	}
	return c.finder.Finish(judge, func(id, kept uint64) error {
		found, err := rows.find(place(id), false)
		return errors.Join(err, c.dropDuplicate(place(id), found.URL, place(kept)))
	})
}

func (c *copies) dropDuplicate(p place, url removed.URL, kept place) error {
	return c.changes.add(change{place: p, cause: c.Spelled(row.CauseRemovedDuplicate), url: url, hasCopy: true, kept: kept})
}

// A group is the pictures with one hash. The sound ones come first, and of those
// the earliest. Being equal bytes they are equally large.
type group struct {
	size    int
	held    []picture // until it is known whether there are too many
	hasKept bool
	kept    place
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
			err = c.changes.add(change{place: p.place, cause: c.Spelled(row.CauseRemovedRepeat)})
		case c.Duplicates != "" && g.hasKept:
			err = c.dropDuplicate(p.place, p.url, g.kept)
		case p.sound:
			g.hasKept, g.kept = true, p.place
			err = c.keep(p)
		}
		if err != nil {
			return err
		}
	}
	g.held = g.held[:0]
	return nil
}
