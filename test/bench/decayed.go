//go:build linux

package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"time"
)

const (
	decayedRows = 30_000

	// With this Zipf law 10,000 rows name about 4,400 hosts, as in LAION.
	zipfExponent = 1.1
	zipfOffset   = 3
	zipfHosts    = 1_000_000

	httpsShare   = 0.6
	lastingSites = 10 // the largest hosts are still there

	decayedDelay = 30 * time.Millisecond
)

// A decay is one way in which a share of an old list has died.
type decay struct {
	share   float64
	prefix  string // of the host's name
	query   string
	dropped bool // connections get no answer
}

// Whole hosts and single rows, which together make a third of the list.
var (
	hostDecays = []decay{
		{share: 0.11, prefix: "dead"},
		{share: 0.015, prefix: "servfail"},
		{share: 0.01, prefix: "silent"},
		{share: 0.01, dropped: true},
		{share: 0.01, query: "&fault=reset"},
		{share: 0.04, query: "&fault=html"},
		{share: 0.04, query: "&status=403"},
	}
	rowDecays = []decay{
		{share: 0.12, query: "&status=404"},
		{share: 0.03, query: "&status=403"},
		{share: 0.01, query: "&status=500"},
		{share: 0.005, query: "&fault=hang"},
	}
)

// drawDecay returns the zero decay for what is alive.
func drawDecay(random *rand.Rand, decays []decay) decay {
	draw := random.Float64()
	for _, d := range decays {
		draw -= d.share
		if draw < 0 {
			return d
		}
	}
	return decay{}
}

// decayed measures an old list, and the same list as it was when all was alive.
func (b *bench) decayed() error {
	hole, err := listenBlackHole()
	if err != nil {
		return err
	}
	defer hole.Close() //nolint:errcheck // it never had a connection
	holePort := hole.Addr().(*net.TCPAddr).Port
	for _, c := range []struct {
		name, target string
		allLive      bool
	}{
		{"decayed", "half of img2dataset's time; 1.1 requests a row", false},
		{"decayed-all-live", "-", true},
	} {
		t := trial{name: c.name, rows: decayedRows, list: func() (list, error) { return b.decayedList(c.allLive, holePort) }}
		ours, theirs, err := b.tryInTurns(t, b.ours(), b.runs)
		if err != nil {
			return err
		}
		b.row(fmt.Sprintf("`%s`: %d rows, %d live", c.name, t.rows, ours.list.live), ours.String(), theirs, c.target)
	}
	return nil
}

func (b *bench) decayedList(allLive bool, holePort int) (list, error) {
	random := rand.New(rand.NewPCG(1, 2))
	sites := rand.NewZipf(random, zipfExponent, zipfOffset, zipfHosts)
	return b.writeList("decayed", decayedRows, func(row int) (string, bool) {
		site := sites.Uint64()
		ofSite := rand.New(rand.NewPCG(site, 0)) // the same draws for each of its rows
		scheme := "http"
		if ofSite.Float64() < httpsShare {
			scheme = "https"
		}
		delay := delayAround(random, decayedDelay)
		d := drawDecay(random, rowDecays)
		if site >= lastingSites {
			d = cmp.Or(drawDecay(ofSite, hostDecays), d)
		}
		if allLive {
			d = decay{}
		}
		host := fmt.Sprintf("%ssite%d.test", d.prefix, site)
		path := fmt.Sprintf("/pic/%d?delay=%dms%s", row, delay.Milliseconds(), d.query)
		if d.dropped {
			return fmt.Sprintf("%s://%s:%d%s", scheme, host, holePort, path), false
		}
		return b.web.URL(scheme, host, path), d == decay{}
	})
}
