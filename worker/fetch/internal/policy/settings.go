package policy

import (
	"cmp"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/limit"
)

const (
	// TickInterval is the time between calls of Tick.
	TickInterval = 50 * time.Millisecond
	// TypicalBody is the mean size of the web's pictures.
	TypicalBody = 128 << 10

	// A core takes some 400 pictures a second, and each is a third of a second away.
	openPerCore = 128
	// More at first could swamp a slow link before that shows.
	mostOpenAtFirst = 512
	mostOpenPerCore = 1024
	mostOpen        = 16384
	mostOpenToHost  = 1024
	// mostIdle bounds idle connections; one with TLS holds about 60 KB.
	mostIdle = 4096
	// backlogPerCore is about half a second's work, in which DNS can answer.
	backlogPerCore = 256
	// Each waiting row costs its caller memory too.
	mostWaiting        = 50_000
	mostWaitingPerCore = 2000

	beatsPerTimeout = 10
	// A router or a proxy restarts within sidePatience. While nothing has worked, a proxy is more likely missing.
	sidePatience      = 3 * time.Minute
	sideFirstPatience = 20 * time.Second
)

// A Way is how requests leave this machine. One may work while another does not.
type Way uint8

// The ways.
const (
	Direct Way = iota
	Relay      // plain HTTP, through a proxy that answers it
	Tunnel     // through a proxy that passes bytes on
	wayCount
)

// Caps are a whole job's limits. 0 is no limit.
type Caps struct {
	RequestsPerSecond, HostRate, Bandwidth float64
	Workers                                int // who divide them, and what Wikimedia allows
}

// BandwidthShare is one worker's, in bytes a second.
func (c Caps) BandwidthShare() float64 { return c.Bandwidth / float64(max(c.Workers, 1)) }

// Settings say how to fetch. Only Workers and Shared change. A limit of 0 is no limit.
type Settings struct {
	Caps
	Timeout time.Duration // the wait for an answer, from which most other waits follow
	Retries int
	Cores   int // at least 1

	MaxInFlight, MaxSockets, HostConcurrency int

	Wikimedia    bool // its hosts are asked as its robot policy says
	Shared       bool // other processes of the job ask the same hosts, or did
	Again        bool // the rows have failed in an earlier pass
	AssumeOnline bool // failures count although nothing has worked yet
	// Slow has the hosts whose rows an earlier pass put off.
	Slow []census.SlowHost
	// Proxy returns the way to a URL, and the proxy or else the URL itself.
	Proxy func(weburl.URL) (Way, weburl.URL)

	// Patience and FirstPatience replace sidePatience and sideFirstPatience in tests.
	Patience, FirstPatience time.Duration
}

// beat is the unit of short waits: a second, unless the timeout is short.
func (s *Settings) beat() time.Duration { return min(s.Timeout/beatsPerTimeout, time.Second) }

func (s *Settings) patience(worked bool) time.Duration {
	if worked {
		return cmp.Or(s.Patience, sidePatience)
	}
	return cmp.Or(s.FirstPatience, sideFirstPatience)
}

func (s *Settings) shared() bool    { return s.Shared || s.Workers > 1 }
func (s *Settings) backlog() int    { return backlogPerCore * max(s.Cores, 2) }
func (s *Settings) maxWaiting() int { return mostWaiting + mostWaitingPerCore*s.Cores }
func (s *Settings) maxIdle() int    { return min(openPerCore*max(s.Cores, 2), mostIdle) }

func (s *Settings) linkWindow() limit.Window {
	most := cmp.Or(s.MaxInFlight, min(mostOpenPerCore*s.Cores, mostOpen))
	most = min(most, cmp.Or(s.MaxSockets, most))
	first := min(openPerCore*s.Cores, mostOpenAtFirst, most)
	if s.Bandwidth > 0 { // the kernel takes in what was asked for, whether we read it or not
		first = min(first, int(s.BandwidthShare()/TypicalBody/2)+1)
	}
	return limit.Window{Size: float64(first), Most: most, Slack: s.beat(), Timeout: s.Timeout}
}

// sharedWindow is for a scope that serves hosts of any delay.
func (s *Settings) sharedWindow() limit.Window {
	return limit.Window{Size: stalledMost, Most: mostOpen, Slack: Epoch, Timeout: s.Timeout}
}
