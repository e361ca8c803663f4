package worker

import (
	"runtime"
	"syscall"

	"github.com/img2dataset-go/img2dataset-go/internal/job/spool"
	"github.com/img2dataset-go/img2dataset-go/internal/system/arith"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/pictures"
)

// limits is one worker's share of the machine.
type limits struct {
	threads  int // that work on pictures
	inFlight int // requests; 0 tunes itself
	commits  int // at once
	shards   int // open at once

	sockets, dnsSockets int
	memory              memoryPlan
}

func limitsFor(c prepare.Config, a Assignment) limits {
	workers := max(a.Workers, 1)
	l := limits{threads: runtime.GOMAXPROCS(0)} // heeds the affinity mask and the cgroup's quota
	if a.Cluster {
		l.inFlight = c.ThreadCount * l.threads
	} else {
		if c.ProcessesCount > 0 {
			l.threads = min(l.threads, c.ProcessesCount)
		}
		l.threads = arith.DivideUp(l.threads, workers)
		l.inFlight = share(c.ThreadCount*max(c.ProcessesCount, 1), workers)
	}

	l.memory = planMemory(memoryOf(c, a), l.threads)
	l.threads = fitting(l.memory.threads, threadMemory, 1)

	files := descriptorLimit()
	// A shard stays open for its slowest row, so small shards need many open.
	perShard := 1 + spool.Lanes(l.threads, c.NumberSamplePerShard)
	l.shards = min(max(files/8/perShard, 2), 512, fitting(l.memory.indexes, indexMemory*int64(c.NumberSamplePerShard), 2))
	l.commits = min(max(l.threads/4, 2), l.shards, fitting(l.memory.commits, commitMemory, 1))
	l.dnsSockets = min(max(files/8, 4), 1024)
	const runtimeFiles, perCommit = 24, 6
	l.sockets = max(files-runtimeFiles-perShard*l.shards-perCommit*l.commits-l.dnsSockets, 4)
	l.sockets = min(l.sockets, fitting(l.memory.sockets, socketMemory, 4))
	return l
}

// forCommitsAlone gives every thread a commit, where that is all the work there is.
func (l limits) forCommitsAlone() limits {
	const filesPerCommit = 2 * pictures.ParallelReads // with room for those that it writes
	l.commits = min(l.threads+1, l.shards, max(descriptorLimit()/filesPerCommit, 1), fitting(l.memory.bodies+l.memory.commits, commitMemory, 1))
	return l
}

// share divides a cap, of which 0 means none, without ever reaching 0.
func share(limit, workers int) int {
	if limit == 0 {
		return 0
	}
	return max(limit/workers, 1)
}

// descriptorLimit is the soft limit, which Go raises to the hard one at start.
func descriptorLimit() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 1024
	}
	return int(min(limit.Cur, 1<<20))
}
