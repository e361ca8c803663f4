//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

const (
	trialLimit = 150 * time.Second

	peerProcesses = 2
	peerThreads   = 128

	delaySpread  = 0.7 // of its logarithm
	longestDelay = 4 * time.Second

	smallPictures = 64
	smallSide     = 48
)

// toThumbnail costs next to nothing, so that a trial measures the fetching.
var toThumbnail = recipe{options: "--image_size 32"}

// A trial is one download from a fresh web, on which rows may fail.
type trial struct {
	name  string
	web   standin.Options
	bytes int // of each picture, if it is to be large
	rows  int
	list  func() (list, error) // called once the web has its ports
}

// tryInTurns returns the run of ours with the median wall time, and describes the peer's, if there is a peer.
func (b *bench) tryInTurns(t trial, command tool, turns int) (ours outcome, theirs string, err error) {
	var tries []func() (outcome, error)
	for _, command := range b.tools(command, b.theirs(t.rows, peerProcesses, peerThreads)) {
		tries = append(tries, func() (outcome, error) { return b.try(t, command) })
	}
	outcomes, err := inTurns(turns, tries...)
	if err != nil {
		return outcome{}, "", err
	}
	theirs = "-"
	if len(outcomes) > 1 {
		lead := ratio(outcomes[1], outcomes[0], func(o outcome) float64 { return o.wall })
		theirs = fmt.Sprintf("%s: %s times ours", middleOutcome(outcomes[1]), lead)
	}
	return middleOutcome(outcomes[0]), theirs, nil
}

func middleOutcome(outcomes []outcome) outcome {
	slices.SortFunc(outcomes, func(a, b outcome) int { return cmp.Compare(a.wall, b.wall) })
	return outcomes[len(outcomes)/2]
}

// try runs a tool, and leaves what it printed in the work folder. Its failure
// is an outcome, and no error.
func (b *bench) try(t trial, command tool) (o outcome, err error) {
	b.recipe = toThumbnail
	defer func() {
		b.recipe = toJPEG
		err = errors.Join(err, b.web.restart(usualWeb))
	}()
	output := filepath.Join(b.dir, "output")
	if err := errors.Join(os.RemoveAll(output), b.web.restart(t.web)); err != nil {
		return o, err
	}
	b.web.pictures.Store(new(t.pictures()))
	o.list, err = t.list()
	if err != nil {
		return o, err
	}
	o.usage, err = measureWithin(trialLimit, b.web.env, b.command(command, o.list, output)...)
	var exit *exec.ExitError
	if errors.As(err, &exit) {
		o.exitCode = exit.ExitCode()
	} else if err != nil {
		return o, err
	}
	o.requests = b.web.Requests()
	o.refusals = b.web.Refusals()
	o.sent = b.web.liveRowsSent(o.list)
	log := filepath.Join(b.dir, fmt.Sprintf("%s.%s.log", t.name, filepath.Base(command[0])))
	err = errors.Join(o.read(output), os.WriteFile(log, []byte(o.output), 0o666))
	return o, err
}

// pictures makes a large one by padding, which decoders ignore after a JPEG's end.
func (t trial) pictures() [][]byte {
	if t.bytes > 0 {
		large := make([]byte, t.bytes)
		copy(large, testpic.JPEG(0, smallSide, smallSide))
		return [][]byte{large}
	}
	small := make([][]byte, smallPictures)
	for i := range small {
		small[i] = testpic.JPEG(uint64(i), smallSide, smallSide)
	}
	return small
}

// delayAround draws the time of a reply. Its long tail matters: replies that
// come in the order of their requests make a limit easy to tell from dead rows.
func delayAround(random *rand.Rand, median time.Duration) time.Duration {
	factor := math.Exp(delaySpread * random.NormFloat64())
	return min(time.Duration(factor*float64(median)), longestDelay)
}

func (w *web) liveRowsSent(l list) (n int) {
	for row, alive := range l.alive {
		_, sent := w.sent.Load(strconv.Itoa(row))
		if alive && sent {
			n++
		}
	}
	return n
}
