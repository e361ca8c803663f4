package census

// Workers that share a host's limit cannot find it each alone: one that slows down is
// refused as often as before. So the census finds it from their results together, in rounds.

const (
	// A round ends once this share of the workers has reported on it.
	quorum = 0.75
	// tolerated is how many refusals for each row that is served are not worth a fall, and cheap how many a second.
	tolerated = 0.05
	cheap     = 2
	// A limit begins with leastFirst rows served. A fall takes leastRefused, and a rise leastServed or else longRound seconds.
	leastFirst   = 16
	leastRefused = 12
	leastServed  = 32
	longRound    = 4
	// A rate falls to this share of what was served, but by no more than sharpFall.
	gentleFall = 0.9
	sharpFall  = 0.4
	// It rises by a step that doubles in each round, to at most headroom times what is asked. A guess rises faster.
	firstStep = 0.002
	guessStep = 0.25
	headroom  = 4
	// Refusals that so many falls do not halve are not about the rate. Up to noiseMargin times as many are then tolerated.
	mostFalls   = 3
	noiseMargin = 2
	noiseDecay  = 0.99
	// leastRate is in requests a second. Each worker's own limiter may go lower.
	leastRate = 4
)

// Results are what a worker got of a host that limits it, in one round.
type Results struct {
	Round   int     `json:"round"`
	Cause   string  `json:"cause"` // of its refusals
	Asked   int     `json:"asked"`
	Served  int     `json:"served"`
	Refused float64 `json:"refused"`
	Seconds float64 `json:"seconds"`
	Waits   bool    `json:"waits"` // it has more rows for the host
}

// A Limit is what a job has learned of a host. The zero one is none.
type Limit struct {
	Round int     `json:"round"`
	Cause string  `json:"cause"`
	Rate  float64 `json:"rate"` // requests a second, to be divided among those who ask it

	Step    float64 `json:"step"`
	Workers int     `json:"workers"` // who asked it at the last fall or guess
	Falls   int     `json:"falls"`   // lately
	Before  float64 `json:"before"`  // the Rate before those
	Refused float64 `json:"refused"` // the refusals then, for each row that was served
	Top     float64 `json:"top"`     // the highest rate that those showed to be safe
	Noise   float64 `json:"noise"`   // refusals for each row that is served, at any rate
}

// A tally is the results of all workers in a round.
type tally struct {
	Results
	reported int
	// perSecond is what would be served if every worker used its share.
	perSecond float64
}

func (l Limit) tally(all []Results) (t tally) {
	waiting := 0
	for _, r := range all {
		isOfOtherRound := l.Round > 0 && r.Round != l.Round
		if r.Seconds == 0 || isOfOtherRound {
			continue
		}
		t.reported++
		if r.Waits {
			waiting++
		}
		t.Cause = max(t.Cause, r.Cause)
		t.Asked += r.Asked
		t.Served += r.Served
		t.Refused += r.Refused
		t.Seconds = max(t.Seconds, r.Seconds)
		t.perSecond += float64(r.Served) / r.Seconds
	}
	t.perSecond *= float64(len(all)) / float64(max(waiting, 1))
	return t
}

// after returns the limit that follows from the results of all who ask the host.
func (l Limit) after(all []Results) Limit {
	t := l.tally(all)
	if t.Served == 0 {
		return l
	}
	refused := t.Refused / float64(t.Served)
	asked := t.perSecond * float64(t.Asked) / float64(t.Served)
	isTolerated := refused <= tolerated+noiseMargin*l.Noise
	isNew := l.Round == 0 || len(all) == 1 // one worker finds a limit by itself
	switch {
	case isNew && t.Served < leastFirst:
		return l
	case isNew: // it begins at what is asked, as a rate that is too high is soon corrected
		l = Limit{Round: l.Round, Cause: t.Cause, Rate: asked, Step: guessStep, Workers: len(all)}
	case float64(t.reported) < quorum*float64(len(all)):
		return l
	case !isTolerated && t.Refused >= max(leastRefused, cheap*t.Seconds):
		l.fall(t.perSecond, refused, len(all))
	case isTolerated && t.Served >= leastServed, isTolerated && t.Seconds >= longRound:
		l.Falls = max(l.Falls-1, 0)
		l.rise(asked, len(all))
	case t.Seconds >= longRound: // the refusals are too few to matter
		l.rise(asked, len(all))
	default:
		return l
	}
	l.Round++
	l.Rate = max(l.Rate, leastRate)
	return l
}

func (l *Limit) rise(asked float64, workers int) {
	if workers >= 2*l.Workers { // the host may limit each machine alone
		l.Workers = workers
		l.Step = max(l.Step, guessStep)
	}
	l.Rate = max(l.Rate, min(l.Rate*(1+l.Step), headroom*asked), (l.Rate+l.Top)/2)
	l.Step = min(2*l.Step, 1)
	l.Noise *= noiseDecay
}

func (l *Limit) fall(served, refused float64, workers int) {
	if l.Falls >= mostFalls && refused > l.Refused/2 {
		l.Rate = l.Before
		l.Step = guessStep
		l.Falls = 0
		l.Noise = refused
		return
	}
	if l.Falls == 0 {
		l.Before = l.Rate
		l.Refused = refused
		l.Top = 0
	}
	safe := gentleFall * min((1+l.Noise)*min(served, l.Rate/(1+refused)), l.Rate)
	l.Rate = max(safe, sharpFall*l.Rate)
	l.Top = max(l.Top, safe)
	l.Step = firstStep
	l.Workers = workers
	l.Falls++
}
