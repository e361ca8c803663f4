package worker

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
)

// paceCollector lets the heap grow further between collections while there is much
// garbage, as from a handshake for every row. It leaves a GOGC that is set alone.
func paceCollector(ctx context.Context) {
	const (
		period         = 2 * time.Second
		usual, relaxed = 50, 100 // percent of the live heap
	)
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	percent := usual
	for before := heap[0].Value.Uint64(); backoff.Sleep(ctx, period) == nil; before = heap[0].Value.Uint64() {
		metrics.Read(heap)
		wanted := usual
		if heap[0].Value.Uint64()-before > heap[1].Value.Uint64()*usual/100 { // a collection in each period
			wanted = relaxed
		}
		if wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
	}
}
