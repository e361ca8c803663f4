package resolver

import (
	"math"
	"time"
)

const (
	// startRate, in queries per second, is half of the tightest common limit,
	// the 1,024 packets per second of a cloud machine's resolver.
	startRate = 500
	// leastRate keeps a run moving whatever the losses.
	leastRate = 20
	// leastShare bounds one cut; a tighter limit takes several.
	leastShare = 0.25
	// silenceRate is as far as complete silence slows us. That is an outage
	// more often than a limit, and the end of it should be noticed soon.
	silenceRate = 100
	// sampleSize is the fewest queries whose losses say anything.
	sampleSize = 48
	// cautiousGrowth is the first step up after a limit was found.
	cautiousGrowth = 0.05
	// tolerated is how far the share of replies may fall below normal, since a
	// few names in every sample are just slow.
	tolerated = 0.92
	// plausible is the least share of replies that one cut can show to be normal.
	// A server that stalls, and then sheds its backlog, loses as much at any rate.
	plausible = 0.7
)

// pace finds the rate at which one server takes queries.
//
// Loss alone does not show overload: a link may drop a fixed share, and a name
// whose own servers are dead gets no reply either. So on loss pace goes just
// below the rate of replies, and looks again. If the share of replies has not
// changed, the loss is not our doing and the rate goes back up.
type pace struct {
	rate      float64 // queries per second
	growth    float64 // the next step up, as a share of rate
	normal    float64 // the share of queries that get replies at any rate
	congested bool    // the server's own limit is near

	// These hold the rate and the share of replies before a cut, until the
	// next sample has shown what it did.
	cutRate, cutShare float64
	doubted           bool // a second cut is checking the first
}

func newPace() pace { return pace{rate: startRate, growth: 1, normal: 1} }

// sample is a run of queries to one server.
type sample struct {
	start, end time.Time
	sent       int  // all queries, which gives the rate
	counted    int  // those whose fate tells about the server
	answered   int  // of those counted
	open       int  // counted, and neither answered nor late yet
	held       bool // some query had to wait for the pace
	full       bool
}

// span is the least length of a sample. Near a limit it must outlast the bursts
// that the server forgives.
func (p *pace) span() time.Duration {
	if p.congested {
		return 500 * time.Millisecond
	}
	return 100 * time.Millisecond
}

func (p *pace) learn(s *sample) {
	share := float64(s.answered) / float64(s.counted)
	noise := 2 * math.Sqrt(p.normal*(1-p.normal)/float64(s.counted))
	// A busy process sends less than it may, and a sample speaks only for what was sent.
	sending := min(p.rate, float64(s.sent)/s.end.Sub(s.start).Seconds())
	cutRate, cutShare, doubted := p.cutRate, p.cutShare, p.doubted
	p.cutRate, p.cutShare, p.doubted = 0, 0, false
	switch {
	case s.answered == 0:
		p.rate = min(p.rate, max(p.rate/2, silenceRate))
	case cutRate > 0 && alike(share, cutShare) && share < plausible && !doubted:
		p.cutRate, p.cutShare, p.doubted = cutRate, cutShare, true
		p.rate = max(p.rate/2, leastRate)
	case cutRate > 0 && alike(share, cutShare):
		p.rate, p.growth, p.normal, p.congested = cutRate, 1, share, false
	case cutRate > 0 && share >= tolerated*p.normal:
		p.normal, p.congested = share, true
	case cutRate > 0 || share < tolerated*p.normal-noise:
		p.cutRate, p.cutShare = p.rate, share
		// A sample that caught the edge of an outage has hardly any replies.
		p.rate, p.growth = max(0.9*sending*max(share, leastShare), leastRate), cautiousGrowth
	default:
		p.normal += max(share-p.normal, 0) / 4
		if s.held {
			p.rate = max(p.rate, sending*(1+p.growth))
			p.growth = min(2*p.growth, 1)
		}
		p.congested = p.congested && s.held && p.growth < 1
	}
}

// alike reports whether a share of replies is nearer to the one before a cut
// than to 1, where a cut takes it if the server was overloaded.
func alike(share, before float64) bool {
	return math.Abs(math.Log(share/before)) < min(-math.Log(before)/2, 0.3)
}
