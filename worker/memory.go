package worker

import (
	"os"
	"runtime/debug"
	"runtime/metrics"

	"github.com/img2dataset-go/img2dataset-go/internal/system/memlimit"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// What things take, in bytes.
const (
	// leastMemory is what a worker plans with, however little it is given.
	leastMemory = 256 << 20
	// programMemory is the code, the runtime and the DNS cache.
	programMemory = 48 << 20
	// supervisorMemory is for the process that cuts the list beside local workers.
	supervisorMemory = 128 << 20
	// threadMemory is the scratch space that a picture thread keeps.
	threadMemory = 20 << 20
	commitMemory = 32 << 20
	socketMemory = 48 << 10
	// rowMemory is an open row, less its URL and boxes.
	rowMemory = 512
	// indexMemory is a row's entry in the index of its spool.
	indexMemory = 24
)

// A memoryPlan divides a worker's memory. Only pictures can use all of their
// part, so the others are caps that seldom meet, and may add up to more than is left.
type memoryPlan struct {
	pictures int64 // being decoded and encoded
	threads  int64
	bodies   int64 // downloaded, or on their way
	sockets  int64
	rows     int64 // between the feeder and the spool
	indexes  int64 // of the open shards
	commits  int64
	heap     int64 // Go's soft limit
}

// memoryOf returns one worker's share of --max_memory, or of what the machine allows.
func memoryOf(c prepare.Config, a Assignment) int64 {
	total := c.MaxMemory
	if total == 0 {
		total = memlimit.Detect()
	}
	if a.Launch != "" && !a.Cluster {
		total -= supervisorMemory
	}
	if !a.Cluster {
		total /= int64(max(a.Workers, 1))
	}
	return max(total, leastMemory)
}

// planMemory divides total for a worker that would like so many threads.
func planMemory(total int64, threads int) memoryPlan {
	m := memoryPlan{
		threads: min(total/4, int64(threads)*threadMemory),
		bodies:  total / 8,
		sockets: total / 8,
		rows:    min(total/16, 256<<20),
		indexes: total / 16,
		commits: total / 16,
		heap:    total / 8 * 3,
	}
	m.pictures = total - m.heap - m.threads - programMemory
	return m
}

// fitting returns how many things of a size fit in room, but at least least.
func fitting(room, size int64, least int) int { return max(int(room/size), least) }

// limitHeap sets Go's soft limit, unless GOMEMLIMIT does. What the heap holds by
// now, such as a long block list, comes on top: no collection would free it.
func limitHeap(room int64) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	held := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(held)
	debug.SetMemoryLimit(room + int64(held[0].Value.Uint64()))
}
