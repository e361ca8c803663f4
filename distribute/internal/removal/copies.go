package removal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/removed"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/similar"
	"github.com/img2dataset-go/img2dataset-go/worker/likeness"
	"github.com/img2dataset-go/img2dataset-go/worker/search"
)

// A picture is a stored sample, as far as its copies matter.
type picture struct {
	place  place
	url    removed.URL
	area   int64    // of the original
	hash   string   // of the download; "" if the shard has none
	phash  string   // its perceptual hash, if that is needed
	steady []uint64 // the hashes that similar repeats are counted by
	// All count as repeats. But a named one goes anyway, and only a sound one can be the one that stays.
	named, sound bool
}

func pictureOf(shard int, r search.Row, sound bool) picture {
	return picture{
		place: placeOf(shard, r.Number), url: r.URL, area: int64(r.OriginalWidth) * int64(r.OriginalHeight),
		hash: r.Hash, phash: r.Look, steady: r.Steady, named: r.Cause != "", sound: sound,
	}
}

// copies finds the repeated and the duplicate pictures of a whole dataset.
type copies struct {
	search.Request
	byHash *sorter.Sorter
	// With a counter, pictures pass through uncounted before they come to byHash.
	counter   *similar.Finder
	uncounted *sorter.Sorter
	finder    *similar.Finder // nil unless similar pictures are wanted

	changes *changes
	banHash func(hash string)
	packed  []byte
}

func newCopies(ctx context.Context, r search.Request, space *sorter.Space, workers *similar.Workers, into *changes, banHash func(string)) *copies {
	c := &copies{Request: r, byHash: space.New(ctx), changes: into, banHash: banHash}
	if r.Duplicates == search.Similar {
		c.finder = similar.New(ctx, space, workers)
	}
	if r.CountsSimilar() {
		c.counter = similar.New(ctx, space, workers)
		c.uncounted = space.New(ctx)
	}
	return c
}

// These sort the records with one hash: a mark that they are too frequent, then the sound pictures, then the others.
const (
	notMark = 1 << 62
	unsound = 1 << 63
)

// markOf returns the key that comes before the pictures which equal one. Without a hash that is only itself.
func markOf(hash string, p place) sorter.Key {
	if hash == "" {
		return sorter.Key{1, uint64(p)}
	}
	sum := sha256.Sum256([]byte(strings.ToLower(hash)))
	return sorter.Key{binary.BigEndian.Uint64(sum[:]), binary.BigEndian.Uint64(sum[8:])}
}

func (c *copies) add(p picture) error {
	if p.hash == "" && c.counter == nil {
		return c.keep(p)
	}
	key := markOf(p.hash, p.place)
	key[2] = uint64(p.place) | notMark
	if !p.sound {
		key[2] |= unsound
	}
	c.packed = binary.BigEndian.AppendUint64(c.packed[:0], uint64(p.url))
	c.packed = append(c.packed, flag(p.named))
	c.packed = binary.AppendUvarint(c.packed, uint64(p.area))
	c.packed = append(c.packed, byte(len(p.steady)))
	for _, hash := range p.steady {
		c.packed = binary.BigEndian.AppendUint64(c.packed, hash)
	}
	c.packed = append(c.packed, p.phash...)
	if c.MaxRepeats > 0 {
		c.packed = append(append(c.packed, ' '), p.hash...)
	}
	return cmp.Or(c.uncounted, c.byHash).Add(key, c.packed)
}

// addSamples has each sample stand as one picture, which equals another only if all
// their rows do. So a logo that many share is no reason for any to go.
func (c *copies) addSamples(shard int, rows []search.Row, sound bool) error {
	isPicture := func(r search.Row) bool { return r.Was == search.Stored && !r.Recorded }
	for sample := range samplesOf(rows) {
		first := slices.IndexFunc(sample, isPicture)
		if first < 0 || sample[first].Hash == "" {
			continue
		}
		sum := sha256.New()
		for _, r := range sample {
			if r.Hash == "" { // a gap, which a retry may fill
				fmt.Fprintln(sum, r.Position, r.URL)
			} else {
				fmt.Fprintln(sum, r.Position, r.Hash)
			}
		}
		whole := pictureOf(shard, sample[first], sound)
		whole.hash = fmt.Sprintf("%x", sum.Sum(nil))
		whole.url = 0 // which other samples may need
		if err := c.add(whole); err != nil {
			return err
		}
	}
	return nil
}

func unpack(r *sorter.Reader) picture {
	const urlBytes = 8
	area, size := binary.Uvarint(r.Value[urlBytes+1:])
	p := picture{
		place: place(r.Key[2] &^ (notMark | unsound)), sound: r.Key[2]&unsound == 0,
		url: removed.URL(binary.BigEndian.Uint64(r.Value)), named: r.Value[urlBytes] == 1, area: int64(area),
	}
	hashes, rest := r.Value[urlBytes+1+size], r.Value[urlBytes+2+size:]
	for range hashes {
		p.steady = append(p.steady, binary.BigEndian.Uint64(rest))
		rest = rest[8:]
	}
	p.phash, p.hash, _ = strings.Cut(string(rest), " ")
	return p
}

// keep passes on a picture that no equal one displaces.
func (c *copies) keep(p picture) error {
	if c.finder == nil || p.named || !p.sound {
		return nil
	}
	return c.finder.Add(p.phash, p.area, uint64(p.place))
}

// finish has the pixels of pictures with near hashes compared, which rows gives.
func (c *copies) finish(rows *rows) error {
	judge, err := likeness.NewJudge(rows.Config, rows.picture)
	if err != nil {
		return err
	}
	if c.counter != nil {
		if err := c.markSimilarRepeats(rows, judge); err != nil {
			return err
		}
	}
	var g group
	var groupKey [2]uint64
	pictures := c.byHash.Sorted()
	for pictures.Next() {
		if key := [2]uint64(pictures.Key[:2]); key != groupKey {
			if err := c.decide(&g); err != nil {
				return err
			}
			g = group{held: g.held[:0]}
			groupKey = key
		}
		if pictures.Key[2]&notMark == 0 {
			g.size = c.MaxRepeats // the similar ones, which are at least enough
			continue
		}
		if err := c.join(&g, unpack(pictures)); err != nil {
			return err
		}
	}
	if err := pictures.Err(); err != nil {
		return err
	}
	if err := c.decide(&g); err != nil || c.finder == nil {
		return err
	}
	return c.finder.Finish(judge.Keepers, func(id, kept uint64) error {
		found, err := rows.find(place(id), false)
		return errors.Join(err, c.dropDuplicate(place(id), found.URL, place(kept)))
	})
}

// markSimilarRepeats moves the pictures to byHash, and marks those that are too frequent together with their lookalikes.
func (c *copies) markSimilarRepeats(rows *rows, judge *likeness.Judge) error {
	var first picture // of those with one hash
	var groupKey [2]uint64
	size := 0
	pictures := c.uncounted.Sorted()
	for pictures.Next() {
		if key := [2]uint64(pictures.Key[:2]); key != groupKey {
			first, groupKey, size = unpack(pictures), key, 0
		}
		size++
		err := c.byHash.Add(pictures.Key, pictures.Value)
		if first.sound && size <= c.MaxRepeats+1 { // more would change nothing
			err = errors.Join(err, c.counter.AddSteady(first.steady, first.area, uint64(first.place)))
		}
		if err != nil {
			return err
		}
	}
	if err := errors.Join(pictures.Err(), c.uncounted.Close()); err != nil {
		return err
	}
	return c.counter.FindRepeats(judge.Tally, c.MaxRepeats, func(id uint64) error {
		found, err := rows.find(place(id), false)
		return errors.Join(err, c.byHash.Add(markOf(found.Hash, place(id)), nil))
	})
}

func (c *copies) dropDuplicate(p place, url removed.URL, kept place) error {
	return c.changes.add(change{place: p, cause: c.CauseText(row.CauseRemovedDuplicate), url: url, hasCopy: true, kept: kept})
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
	isFirstTooMany := c.MaxRepeats > 0 && g.size == c.MaxRepeats+1
	if isFirstTooMany && p.hash != "" {
		c.banHash(p.hash)
	}
	return c.decide(g)
}

func (c *copies) decide(g *group) (err error) {
	for _, p := range g.held {
		switch {
		case c.MaxRepeats > 0 && g.size > c.MaxRepeats:
			err = c.changes.add(change{place: p.place, cause: c.CauseText(row.CauseRemovedRepeat)})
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
