package supervisor

import (
	"math"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
)

const (
	// worthwhile is what an added worker must bring, as a part of what the others do.
	worthwhile = 0.4
	// A size is multiplied or divided by a step. Near the best size it is small.
	smallStep, largeStep = 4.0 / 3, 2.0
	// After a size was tried in vain, so many measurements pass before the next try.
	shortestCooldown, longestCooldown = 4, 32
	// A speed that changes by this factor shows that the world has changed.
	notableChange = 1.4
)

// A sizer finds the number of workers past which a job gets no faster, by trying
// sizes. Only that tells a node's limits from those that all nodes share.
type sizer struct {
	fewest, most int
	target       int

	known        job.Speed // at the size that has stood the test so far
	step         float64
	grew         bool // in the last try
	cooldown     int
	nextCooldown int
}

func newSizer(fewest, most, running int) *sizer {
	return &sizer{fewest: fewest, most: most, target: min(max(running, fewest), most), step: largeStep, nextCooldown: shortestCooldown}
}

// measured sets the target after a measurement. mayGrow is false where more
// workers are known to be useless.
func (z *sizer) measured(now job.Speed, mayGrow bool) {
	before := z.known
	if before.Workers != 0 && !aboutAsMany(before.Workers, now.Workers) {
		z.compare(before, now, mayGrow)
		return
	}
	z.known = now
	rose := now.RowsPerSecond > notableChange*before.RowsPerSecond
	fell := now.RowsPerSecond*notableChange < before.RowsPerSecond
	if rose || fell {
		z.cooldown, z.nextCooldown = 0, shortestCooldown
	}
	switch {
	case z.target > now.Workers && mayGrow && !fell: // the scheduler has yet to give the rest
	case z.cooldown > 0:
		z.cooldown--
	default:
		isTurnToGrow := !fell && !z.grew
		mayPay := now.WaitingFor == "CPU" || rose || isTurnToGrow
		z.try(mayGrow && mayPay)
	}
}

// aboutAsMany reports whether two numbers of workers count as one size. In a
// large job a few always come and go.
func aboutAsMany(a, b int) bool { return 10*max(a-b, b-a) <= a }

// compare keeps the better of two sizes, and goes on if that is the new one.
func (z *sizer) compare(before, now job.Speed, mayGrow bool) {
	grew := now.Workers > before.Workers
	small, large := now, before
	if grew {
		small, large = before, now
	}
	each := small.RowsPerSecond / float64(small.Workers)
	pays := large.RowsPerSecond-small.RowsPerSecond > worthwhile*each*float64(large.Workers-small.Workers)
	if pays == grew {
		z.known = now
		z.step = min(z.step*z.step, largeStep)
		z.nextCooldown = shortestCooldown
		if grew && !mayGrow {
			z.stay(now.Workers)
		} else {
			z.try(grew)
		}
		return
	}
	if z.target == before.Workers {
		z.known = now // this was no try, but the scheduler's doing
		return
	}
	z.step = smallStep
	z.stay(before.Workers)
}

func (z *sizer) try(grow bool) {
	size := z.known.Workers
	next := min(int(math.Round(float64(size)/z.step)), size-1)
	if grow {
		next = max(int(math.Round(float64(size)*z.step)), size+1)
	}
	z.grew = grow
	z.target = min(max(next, z.fewest), z.most)
	if aboutAsMany(size, z.target) { // it is at an end of the range
		z.stay(z.target)
	}
}

func (z *sizer) stay(size int) {
	z.target = min(max(size, z.fewest), z.most)
	z.cooldown = z.nextCooldown
	z.nextCooldown = min(2*z.nextCooldown, longestCooldown)
}
