package policy

import (
	"cmp"
	"container/heap"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker/internal/parking"

	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
)

// This file is the simulated job: passes over the list by workers that may be killed.

// A record is what a dataset holds of a row.
type record struct {
	done, success bool
	retryable     bool
	asked         bool
	cause         string
	worker        int
	at            Time
}

type job struct {
	*web
	meeting
	settings   Settings // the job's caps, before they are shared out
	workers    int
	shardSize  int
	openShards int           // the most that a worker has at once
	perPicture time.Duration // of a worker's cores together
	memory     int           // for a worker's bodies
	features   []string
	batching   time.Duration   // how long events may wait for their decision
	kills      []time.Duration // after the start of a run; each is used once

	putOffAfter time.Duration
	lastWorkers int           // of the last pass, if not as many
	longest     time.Duration // far more virtual time than a run needs

	retrying bool
	now      Time
	events   events
	records  []record
	saved    []*Target // the controls
	wanted   []bool    // the rows that this pass has yet to finish
	shardState

	bodies []*body // that share the link
	flowed Time

	requests, controls int
	redirects          int
	notices            []string
	eachTick           func(*Policy)
	faults             []string
	trace              func(format string, args ...any)
}

func newJob(w *web) *job {
	return &job{
		web: w, now: Epoch, workers: 1, shardSize: 10_000, records: make([]record, len(w.links)),
		openShards: 512, putOffAfter: time.Minute, longest: 6 * time.Hour,
		perPicture: 200 * time.Microsecond, memory: 32 << 20,
		settings: Settings{Timeout: 10 * time.Second, Retries: 1, Cores: 2, Proxy: direct},
	}
}

func (j *job) fault(format string, args ...any) {
	if len(j.faults) < 5 {
		j.faults = append(j.faults, fmt.Sprintf("at %v: ", j.now-Epoch)+fmt.Sprintf(format, args...))
	}
}

type event struct {
	at     Time
	order  int
	worker *worker
	do     func()
}

type events struct {
	heap  []event
	added int
}

func (e *events) Len() int      { return len(e.heap) }
func (e *events) Swap(i, j int) { e.heap[i], e.heap[j] = e.heap[j], e.heap[i] }
func (e *events) Push(x any)    { e.heap = append(e.heap, x.(event)) }

func (e *events) Less(i, j int) bool {
	a, b := &e.heap[i], &e.heap[j]
	return a.at < b.at || a.at == b.at && a.order < b.order
}

func (e *events) Pop() any {
	last := e.heap[len(e.heap)-1]
	e.heap = e.heap[:len(e.heap)-1]
	return last
}

// download runs until every row has a record, going on after each kill, and with a last
// pass for the rows that were put off. It returns the error with which a worker gave up, if one did.
func (j *job) download() error {
	lacks := func(r record) bool { return !r.done }
	j.patience = j.putOffAfter
	j.notes = map[parking.Host]census.SlowHost{}
	err := j.pass(lacks, false)
	j.patience = 0
	j.usable = j.now
	if err != nil || !slices.ContainsFunc(j.records, lacks) {
		return err
	}
	defer func(workers int) { j.workers = workers }(j.workers)
	j.workers = cmp.Or(j.lastWorkers, j.workers)
	j.now += time.Second
	j.retrying = true
	j.settings.Slow = slices.SortedFunc(maps.Values(j.notes), func(a, b census.SlowHost) int { return cmp.Compare(a.Name, b.Name) })
	defer func() { j.settings.Slow = nil }()
	return j.pass(lacks, true)
}

func (j *job) retry() error {
	j.retrying = true
	return j.pass(func(r record) bool { return r.retryable }, true)
}

func (j *job) pass(wants func(record) bool, again bool) error {
	j.wanted = make([]bool, len(j.records))
	for row, r := range j.records {
		j.wanted[row] = wants(r)
	}
	for {
		killed, err := j.run(again)
		if !killed {
			return err
		}
		again = true
		j.now += time.Second
	}
}

func (j *job) run(again bool) (killed bool, err error) {
	j.freeShards()
	end := j.now + j.longest
	if len(j.kills) > 0 {
		end = j.now + j.kills[0]
		killed = true
		j.kills = j.kills[1:]
	}
	j.events = events{}
	j.clearMeeting()
	var workers []*worker
	for _, s := range j.sites {
		s.open = 0
	}
	j.bodies = nil
	for number := range j.workers {
		workers = append(workers, j.newWorker(number, again))
	}
	for j.events.Len() > 0 && err == nil {
		e := heap.Pop(&j.events).(event)
		if e.at > end && !killed {
			j.fault("the run does not end")
		}
		if e.at > end {
			return killed, nil
		}
		if !e.worker.ended {
			j.now = e.at
			e.do()
			err = e.worker.stepOrBatch()
		}
	}
	for _, w := range workers {
		if err == nil && !w.ended {
			j.fault("a worker stands still")
		}
	}
	return false, err
}

func direct(u weburl.URL) (Way, weburl.URL) { return Direct, u }

func (j *job) useProxy() {
	j.settings.Proxy = func(u weburl.URL) (Way, weburl.URL) {
		proxy := weburl.URL{Origin: weburl.Origin{Host: "proxy.test", Port: 3128}}
		if u.TLS {
			return Tunnel, proxy
		}
		return Relay, proxy
	}
}
