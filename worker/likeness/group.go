package likeness

import (
	"cmp"
	"context"
	"image"
	"slices"
)

// These bound the work on a crowd of different pictures. What they leave uncompared stays.
const (
	// In a group of up to smallGroup, all are compared, and are decoded once.
	smallGroup = 6
	// In a larger one, a picture is compared with the firstWave whose thumbnails are nearest
	// among the next window. As long as that finds copies, the search widens.
	firstWave = 3
	window    = 1024
	thumbSide = 40
	// maxChanges is how often a better copy may take the place of the one that would stay.
	maxChanges = 4
)

// A group is pictures whose hashes are near.
type group struct {
	*Judge
	open    []*member // those that are not settled, in order
	keepers []uint64
	// onlyCounts looks less closely, takes a stretched picture for a copy too, and ranks no copies.
	onlyCounts bool
}

type member struct {
	id      uint64
	place   int
	picture *picture    // in a small group
	thumb   *image.RGBA // in a larger one, or one that is only counted
}

// A match is a copy, and by how much it is better than the picture it was compared with.
type match struct {
	*member
	advantage float32
}

func (j *Judge) newGroup(ctx context.Context, ids []uint64, onlyCounts bool) (*group, error) {
	g := &group{Judge: j, keepers: slices.Clone(ids), onlyCounts: onlyCounts}
	members := make([]*member, len(ids))
	err := j.each(ctx, len(ids), func(i int) error {
		m := &member{id: ids[i], place: i}
		p, err := g.pictureOf(ctx, m)
		if p == nil {
			return err
		}
		if len(ids) <= smallGroup {
			m.picture = p
		}
		if len(ids) > smallGroup || onlyCounts {
			m.thumb = scaled(p.pixels, p.content, image.Pt(thumbSide, thumbSide))
		}
		members[i] = m
		return nil
	})
	g.open = slices.DeleteFunc(members, func(m *member) bool { return m == nil })
	return g, err
}

// pictureOf returns nil if the picture cannot be had.
func (g *group) pictureOf(ctx context.Context, m *member) (*picture, error) {
	if m.picture != nil {
		return m.picture, nil
	}
	o, err := g.read(m.id)
	if err != nil {
		return nil, err
	}
	if g.onlyCounts {
		return decode(ctx, g.coarse, repeatSide/2, o)
	}
	return decode(ctx, g.fine, maxSide, o)
}

func (g *group) decide(ctx context.Context) error {
	for len(g.open) > 0 {
		if err := g.decideFirst(ctx); err != nil {
			return err
		}
	}
	return nil
}

// decideFirst keeps the first open picture or a better copy of it, and drops the copies of that.
func (g *group) decideFirst(ctx context.Context) error {
	keeper := g.open[0]
	copies, err := g.copiesOf(ctx, keeper, match{})
	for range maxChanges {
		if err != nil || len(copies) == 0 {
			break
		}
		best := slices.MaxFunc(copies, func(a, b match) int {
			return cmp.Or(cmp.Compare(a.advantage, b.advantage), cmp.Compare(b.place, a.place))
		})
		winsTie := best.advantage == 0 && best.place < keeper.place
		if best.advantage <= 0 && !winsTie {
			break
		}
		copies, err = g.copiesOf(ctx, best.member, match{keeper, -best.advantage})
		keeper = best.member
	}
	for _, c := range copies {
		if c.advantage <= 0 {
			g.keepers[c.place] = keeper.id
		}
	}
	g.open = slices.DeleteFunc(g.open, func(m *member) bool { return m == keeper || g.keepers[m.place] != m.id })
	return err
}

// copiesOf searches the open pictures, beginning with a known copy if there is one.
func (g *group) copiesOf(ctx context.Context, m *member, known match) (copies []match, err error) {
	others := slices.DeleteFunc(slices.Clone(g.open), func(other *member) bool { return other == m })
	if len(others) == 0 {
		return nil, nil
	}
	p, err := g.pictureOf(ctx, m)
	if p == nil {
		return nil, err
	}
	for next := range slices.Chunk(others, window) {
		if len(g.keepers) > smallGroup {
			sortByThumb(next, m, known.member)
		}
		found, err := g.search(ctx, p, next, known)
		copies = append(copies, found...)
		if err != nil || len(found) == 0 {
			return copies, err
		}
	}
	return copies, nil
}

func sortByThumb(others []*member, m, known *member) {
	distances := make(map[*member]int, len(others))
	for _, other := range others {
		most := 0
		for i, level := range other.thumb.Pix {
			off := int(level) - int(m.thumb.Pix[i])
			most = max(most, off*off)
		}
		distances[other] = most
	}
	distances[known] = -1
	slices.SortStableFunc(others, func(a, b *member) int { return cmp.Compare(distances[a], distances[b]) })
}

// search compares a picture with ever larger waves of others, until one has no copy.
func (g *group) search(ctx context.Context, p *picture, others []*member, known match) (copies []match, err error) {
	size := firstWave
	if len(g.keepers) <= smallGroup {
		size = smallGroup
	}
	for ; len(others) > 0; size *= 2 {
		wave := make([]match, min(size, len(others)))
		err := g.each(ctx, len(wave), func(i int) error {
			if others[i] == known.member {
				wave[i] = known
				return nil
			}
			other, err := g.pictureOf(ctx, others[i])
			if other == nil {
				return err
			}
			pairs := pairsOf(other, p, g.onlyCounts)
			switch at := slices.IndexFunc(pairs, pair.agrees); {
			case at < 0:
			case g.onlyCounts:
				wave[i] = match{member: others[i]}
			default:
				wave[i] = match{others[i], pairs[at].advantage()}
			}
			return nil
		})
		others = others[len(wave):]
		found := slices.DeleteFunc(wave, func(m match) bool { return m.member == nil })
		if err != nil || len(found) == 0 {
			return copies, err
		}
		copies = append(copies, found...)
	}
	return copies, nil
}
