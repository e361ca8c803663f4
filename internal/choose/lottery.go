package choose

// A Draw settles the luck of each row in a sample or a shuffle.
type Draw struct {
	Seed int64
	// Identify returns a hash of what makes a row itself. Without it, rows go by their place.
	Identify func(row []byte) uint64
}

// The uses of a seed, whose tickets must have nothing to do with each other.
const (
	forSample = iota + 1
	forShuffle
	forSplit
)

// rememberedRows is how many identities a lottery has room for, in 8 MiB. Only tests change it.
var rememberedRows uint64 = 1 << 20

// A lottery gives each row a ticket. Plans depend on the tickets, so they must never change.
type lottery struct {
	seed     uint64
	identify func(row []byte) uint64
	// recent counts equal rows, so that each has a ticket of its own. An identity gives way
	// to the next that needs its place. So one that repeats often stays, and a rare pair may
	// share a ticket, which leaves the chance of either as it is.
	recent []struct{ tag, repeats uint32 }
}

func seedFor(seed int64, use uint64) uint64 { return splitMix(splitMix(uint64(seed), 0), use) }

func newLottery(draw Draw, use uint64) *lottery {
	return &lottery{
		seed: seedFor(draw.Seed, use), identify: draw.Identify,
		recent: make([]struct{ tag, repeats uint32 }, rememberedRows),
	}
}

func (l *lottery) ticket(row []byte, place uint64) uint64 {
	if l.identify == nil {
		return splitMix(l.seed, place)
	}
	identity := l.identify(row)
	seen, tag := &l.recent[identity%rememberedRows], uint32(identity>>32)
	if seen.tag != tag {
		seen.tag, seen.repeats = tag, 0
	}
	seen.repeats++
	return splitMix(splitMix(l.seed, identity), uint64(seen.repeats))
}

// splitMix returns a number of the sequence that SplitMix64 makes of a seed.
func splitMix(seed, number uint64) uint64 {
	x := seed + (number+1)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
