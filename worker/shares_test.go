package worker

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// A slow machine only makes the requests take longer, so this cannot fail by chance.
func TestWorkersWithoutASupervisorShareACap(t *testing.T) {
	testenv.Slow(t)
	const workers, shardSize, perSecond = 3, 30, 40
	var (
		mu    sync.Mutex
		times []time.Time
	)
	web := standin.Options{OnRequest: func(*http.Request) {
		mu.Lock()
		defer mu.Unlock()
		times = append(times, time.Now())
	}}
	opts := planned(t, web, workers*shardSize, shardSize, func(int) string { return "" }, func(c *prepare.Config) {
		c.MaxRequestsPerSecond = perSecond
	})
	began := time.Now()
	var running sync.WaitGroup
	for shard := range workers {
		running.Go(func() {
			own := opts
			own.Range = fmt.Sprint(shard)
			if p, err := Run(t.Context(), own); err != nil || p.Successes != shardSize {
				t.Errorf("shard %d: %+v, %v", shard, p, err)
			}
		})
	}
	running.Wait()
	for i, at := range times {
		if allowed := at.Sub(began).Seconds()*perSecond + workers; float64(i) > allowed {
			t.Fatalf("request %d came after %v", i, at.Sub(began))
		}
	}
}
