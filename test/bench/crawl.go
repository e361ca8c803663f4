//go:build linux

package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
)

func (b *bench) crawl() error {
	pictures, err := b.serve("jpeg", jpegs)
	if err != nil {
		return err
	}
	l, err := b.crawlList(b.crawlRows)
	if err != nil {
		return err
	}
	cores := runtime.GOMAXPROCS(0)
	ours, theirs, err := b.compare(l, pictures, b.theirs(l.rows, cores, 128), b.theirs(l.rows, 2*cores, 64))
	if err != nil {
		return err
	}
	wall, peak := func(r run) float64 { return r.wall }, func(r run) float64 { return r.peak }
	describeWall := func(runs []run) string {
		return fmt.Sprintf("%.0f s, %.1f cores and %.1f for the server, %d of %d live images", median(runs, wall),
			median(runs, func(r run) float64 { return r.cpu / r.wall }), median(runs, func(r run) float64 { return r.server / r.wall }),
			runs[0].images, l.live)
	}
	describePeak := func(runs []run) string { return fmt.Sprintf("%.0f MiB", median(runs, peak)) }
	b.row("crawl, CPU per image", describeCPU(ours), describeLead(ours, theirs), "4.3")
	b.row(fmt.Sprintf("crawl of %d rows, wall time", l.rows), describeWall(ours), best(theirs, wall, describeWall), "half")
	b.row("crawl, peak memory of all processes", describePeak(ours), best(theirs, peak, describePeak), "500 MiB")
	return nil
}

// crawlList has a host for every two rows, 85% HTTPS, delays around a median of
// 250 ms, 5% dead names, 8% 404 and 1% that hang.
func (b *bench) crawlList(rows int) (list, error) {
	random := rand.New(rand.NewPCG(1, 2))
	order := random.Perm(rows) // a host's rows lie far apart, as in a real crawl
	return b.writeList("crawl", rows, func(row int) (string, bool) {
		id := order[row] / 2
		scheme, host := "https", fmt.Sprintf("site%d.test", id)
		if id%20 < 3 {
			scheme = "http"
		}
		delay := min(250*math.Exp(0.7*random.NormFloat64()), 4000)
		path := fmt.Sprintf("/pic/%d?delay=%.0fms", row, delay)
		fate := random.IntN(100)
		switch {
		case fate < 5:
			host = "dead" + host
		case fate < 13:
			path += "&status=404"
		case fate < 14:
			path += "&fault=hang"
		}
		return b.web.URL(scheme, host, path), fate >= 14
	})
}
