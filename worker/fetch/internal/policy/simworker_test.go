package policy

import (
	"container/heap"
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
)

// This file is the simulated worker. It drives a Policy, holds
// bodies until its cores have had them, and keeps controls in a shared file.

const (
	resolverWait = 8 * time.Second
	leastSpeed   = 10_000 // bytes a second, of a body that takes longer than the timeout
)

type worker struct {
	*job
	number int
	member census.Member
	policy *Policy
	shardWork
	ended     bool
	wake      Time
	batchEnds Time
	savedAt   Time
	cache     map[string]cached

	heldBytes, heldBodies, average int
	coresFree                      Time
	reading                        int

	open   int
	openTo map[string]int
}

// cached is a resolver's memory, which keeps what an outage said as well.
type cached struct {
	reply reply
	until Time
}

func (j *job) newWorker(number int, again bool) *worker {
	settings := j.settings
	settings.Shared = again || j.workers > 1
	settings.Again = j.retrying
	w := &worker{
		job: j, number: number, policy: New(settings, j.random.Uint64()), average: TypicalBody,
		cache: map[string]cached{}, openTo: map[string]int{},
	}
	w.beginShards()
	var tick func()
	tick = func() {
		j.flow()
		w.policy.Tick(j.now, w.reading)
		if j.eachTick != nil {
			j.eachTick(w.policy)
		}
		w.after(TickInterval, tick)
	}
	w.after(time.Duration(j.random.Int64N(int64(100*time.Millisecond)))+j.late[number], func() {
		w.joinCensus()
		for _, target := range j.saved {
			w.policy.Remember(target)
		}
		tick()
		w.attend()
	})
	return w
}

func (w *worker) after(wait time.Duration, do func()) {
	w.events.added++
	heap.Push(&w.events, event{w.now + wait, w.events.added, w, do})
}

// stepOrBatch follows each event. A busy worker leaves the step to the last event of a batch.
func (w *worker) stepOrBatch() error {
	if w.ended { // it was killed
		return nil
	}
	if w.batching == 0 || w.now >= w.batchEnds && w.batchEnds != 0 {
		w.batchEnds = 0
		return w.step()
	}
	if w.batchEnds == 0 {
		w.batchEnds = w.now + w.batching
		w.after(w.batching, func() {})
	}
	return nil
}

// step adds rows and carries decisions out.
func (w *worker) step() error {
	for more := true; more; more = w.policy.HasRoom() && (w.next < w.end || len(w.resumed) > 0) {
		w.feed()
		fitting := max((w.memory-w.heldBytes)*4/w.average+1, w.settings.Cores+1-w.heldBodies)
		d := w.policy.Decide(w.now, Room{Requests: fitting})
		if d.Stop != nil {
			return d.Stop
		}
		w.carryOut(d)
	}
	w.ended = len(w.lacking) == 0 && w.free.Empty()
	if w.ended {
		w.leaveCensus()
	}
	if w.ended || w.now-w.savedAt > time.Second {
		w.savedAt = w.now
		if controls := w.policy.Controls(); len(controls) > 0 {
			w.saved = controls
		}
	}
	return nil
}

func (w *worker) carryOut(d Decisions) {
	for _, t := range d.Lookups {
		w.lookUp(t)
	}
	for _, t := range d.Starts {
		w.start(t)
	}
	for _, v := range d.Verdicts {
		w.process(v)
	}
	for _, notice := range d.Notices {
		w.notices = append(w.notices, notice)
		w.log("NOTICE %s", notice)
	}
	if d.Explore {
		w.after(500*time.Millisecond, func() {
			for _, target := range w.saved {
				w.policy.Remember(target)
			}
			w.policy.Suggest(w.target(len(w.links)-1), w.now) // as a plan's sample begins
			for range 15 {
				w.policy.Suggest(w.target(w.random.IntN(len(w.links))), w.now)
			}
		})
	}
	if d.Wake != 0 && (w.wake <= w.now || d.Wake < w.wake) {
		w.wake = d.Wake
		w.after(d.Wake-w.now, func() {})
	}
}

func (w *worker) log(format string, args ...any) {
	if w.trace != nil {
		w.trace("%.3f w%d "+format, append([]any{(w.now - Epoch).Seconds(), w.number}, args...)...)
	}
}

func (w *worker) lookUp(t *Try) {
	known, hit := w.cache[t.Target.URL.Host]
	if !hit || t.Fresh || w.now >= known.until {
		known = cached{w.resolve(t.Target.URL.Host, w.now), w.now + 5*time.Minute}
	}
	wait := time.Duration(w.random.Int64N(int64(40 * time.Millisecond)))
	if known.reply == dnsSilent {
		wait = resolverWait
	}
	if known.reply >= dnsFailure {
		known.until = w.now + wait + 5*time.Second
	}
	t.Outcome = known.reply.outcome()
	t.Found = w.addresses(t.Target.URL.Host)
	switch {
	case t.Check && (t.Target.URL.Host == "" || known.reply != picture) && w.resolve("", w.now) >= dnsFailure:
		t.Outcome = Outcome{Kind: Ours}
		wait += resolverWait / 2
	case t.Target.URL.Host == "":
		t.Outcome = noSuchName.outcome()
	case t.HeadWait > 0 && wait > t.HeadWait:
		wait = t.HeadWait
	}
	w.after(wait, func() {
		if w.trace != nil {
			w.log("DNS %s fresh=%v check=%v: %s", t.Target.URL.Host, t.Fresh, t.Check, t.Cause)
		}
		w.cache[t.Target.URL.Host] = known
		w.policy.Resolved(t, w.now)
	})
}

func (w *worker) start(t *Try) {
	name := t.Target.URL.Host
	s := w.sites[name]
	w.checkCaps(name)
	w.requests++
	if t.Row.IsControl() {
		w.controls++
	}
	half, back := w.delaysOf(s)
	w.after(half, func() {
		addr, reused := t.Conn.(int)
		if !reused {
			addr = t.FirstAddr
		}
		overflows := s.overflows
		if s.limitsOf != nil {
			s.limit = s.limitsOf[w.number]
		}
		t.Outcome = w.request(t.Target, t.Addrs[addr], !reused, w.now)
		admitted := 1 + overflows - s.overflows
		s.open += admitted
		if w.longTails && t.Kind != Picture {
			back /= 8 // an error has no body, and often needs no handshake
		}
		rest := back + s.queue(w.now, half+back)
		if t.TimedOut || t.Before+half+rest > t.HeadWait {
			t.Outcome = hang.outcome()
			rest = max(t.HeadWait-t.Before-half, 0)
		}
		t.Addr = t.FirstAddr
		t.Spent = t.Before + half + rest
		t.Conn = nil
		if t.Answered {
			t.Conn = addr
		}
		if w.trace != nil {
			w.log("%s/%s first=%v control=%v: %d %s", name, t.Target.URL.Target, t.Row.goesFirst(), t.Row.IsControl(), t.Kind, t.Cause)
		}
		w.after(rest, func() {
			s.open -= admitted
			w.read(t)
		})
	})
}

// A body is on its way over a link that all share.
type body struct {
	worker  *worker
	try     *Try
	arrived float64
	began   Time
}

func (w *worker) read(t *Try) {
	if w.bandwidth == 0 || t.Bytes == 0 || t.Row.IsControl() {
		w.requestEnded(t)
		return
	}
	w.reading++
	w.bodies = append(w.bodies, &body{worker: w, try: t, began: w.now})
}

// flow shares the link's time since the last call among the bodies.
func (j *job) flow() {
	spare := j.bandwidth * (j.now - j.flowed).Seconds()
	left := len(j.bodies)
	j.flowed = j.now
	j.bodies = slices.DeleteFunc(j.bodies, func(b *body) bool {
		t := b.try
		got := min(spare/float64(left), float64(t.Bytes)-b.arrived)
		b.arrived += got
		spare -= got
		left--
		if j.now-b.began > max(j.settings.Timeout, seconds(b.arrived/leastSpeed)) {
			t.Outcome = Outcome{Kind: Silence, Cause: "timed out", Answered: true, Contact: true, TimedOut: true, Hopeless: true, Spent: t.Spent, Addr: t.Addr}
			t.Conn = nil
		} else if b.arrived < float64(t.Bytes)-1 {
			return false
		}
		b.worker.reading--
		b.worker.after(0, func() { b.worker.requestEnded(t) })
		return true
	})
}

func (w *worker) requestEnded(t *Try) {
	w.open--
	w.openTo[t.Target.URL.Host]--
	w.policy.Ended(t, w.now)
	if t.Kind == Redirect {
		w.redirects++
		w.policy.Add(t.Row, w.now)
	}
}

// process keeps a picture in memory until the cores have had it.
func (w *worker) process(v Verdict) {
	if v.Later != nil {
		w.park(v)
		return
	}
	size := v.Try.Bytes
	if size == 0 {
		w.record(v)
		return
	}
	w.heldBytes += size
	w.heldBodies++
	w.average += (size - w.average) / 32
	w.coresFree = max(w.coresFree, w.now) + w.perPicture
	w.after(w.coresFree-w.now, func() {
		w.heldBytes -= size
		w.heldBodies--
		w.record(v)
	})
}

func (w *worker) record(v Verdict) {
	row := v.Row.Data.(int)
	if !w.wanted[row] {
		w.fault("row %d has two verdicts", row)
	}
	w.wanted[row] = false
	w.rowsDone++
	w.release(row/w.shardSize, 1)
	r := record{done: true, success: v.Try.Kind == Picture && !v.Unasked, asked: !v.Unasked, cause: v.Try.Cause, worker: w.number, at: w.now}
	r.retryable = !r.success && (v.Unasked || v.Unconfirmed || !v.Try.Kind.isFinal())
	w.records[row] = r
	if w.trace != nil && !r.success {
		w.log("VERDICT %s/%d live=%v: %+v", w.links[row].site.name, row, w.isLive(row), r)
	}
}
