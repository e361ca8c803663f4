package worker

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
)

// The fetcher tells dead links from a closed network by controls: URLs that gave
// a picture before. Here they pass from one worker and run to the next.

// recallControls returns how many were saved.
func (p *pipeline) recallControls(ctx context.Context) (int, error) {
	urls, err := p.job.Controls(ctx)
	for _, url := range urls {
		p.fetcher.AddControl(p.templates.Reveal(url))
	}
	return len(urls), err
}

// keepControls offers the first control at once, since others may be waiting for
// one. Then it offers when there are twice as many or they have grown old, and when
// ctx has ended.
func (p *pipeline) keepControls(ctx, late context.Context, saved int) {
	defer func() { p.saveControls(late, p.fetcher.Controls()) }()
	savedAt := time.Now()
	// Many workers look at different times, so that the first one's write serves all.
	const tick = 250 * time.Millisecond
	spread := min(time.Duration(max(p.monitor.opts.Workers, p.monitor.opts.WorldSize, 1))*tick, 30*time.Second)
	for backoff.Sleep(ctx, tick/2+rand.N(spread)) == nil {
		urls := p.fetcher.Controls()
		due := len(urls) >= 2*saved || time.Since(savedAt) > job.ControlsLife
		if due && p.saveControls(ctx, urls) {
			saved = len(urls)
			savedAt = time.Now()
			_ = backoff.Sleep(ctx, time.Second) // a bucket takes one write a second to a key
		}
	}
}

// saveControls leaves trouble with the store for the heartbeat to report. It saves none that may hold a secret.
func (p *pipeline) saveControls(ctx context.Context, urls []string) bool {
	maySave := len(urls) > 0 && len(p.templates) == 0
	return maySave && p.monitor.successes.Load() > 0 && p.job.OfferControls(ctx, p.monitor.id(), urls) == nil
}

// explore is the fetcher's Options.Explore. What cannot be read now is tried again.
func (p *pipeline) explore(ctx context.Context) (worked, untried []string) {
	worked, _ = p.job.Controls(ctx)
	untried = p.rows.sample(ctx)
	for _, urls := range [][]string{worked, untried} {
		for i, url := range urls {
			urls[i] = p.templates.Reveal(url)
		}
	}
	return worked, untried
}
