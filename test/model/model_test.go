package model_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

var (
	duration  = flag.Duration("duration", 30*time.Second, "for how long to start sequences; 0 runs one")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first sequence")
	width     = flag.Int("width", 4, "how many sequences run side by side")
)

const (
	steps     = 14
	shardSize = 5
	roomyDisk = 64 << 20
)

var formats = []string{"webdataset", "files", "parquet", "tfrecord", "imagefolder"}

func TestMain(m *testing.M) { e2e.Main(m) }

func TestRandomSequences(t *testing.T) {
	testenv.Isolated(t)
	deadline := time.Now().Add(*duration)
	var started atomic.Uint64
	var runners sync.WaitGroup
	for range *width {
		runners.Go(func() {
			for {
				n := started.Add(1) - 1
				if n > 0 && time.Now().After(deadline) {
					return
				}
				seed := *firstSeed + n
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { newSequence(t, seed).play() })
			}
		})
	}
	runners.Wait()
}

// A sequence is one dataset, what is done to it, and what the model knows of it.
type sequence struct {
	*e2e.World
	seed    uint64
	random  *rand.Rand
	format  string
	exports bool // the dataset is made by export, and its lists are datasets
	disk    testenv.Disk
	out     string
	web     *web
	log     strings.Builder
	files   int // how many have been written for remove

	first      *list   // the list to begin an empty folder with
	asked      []*list // lists that a command has been told to add
	overwrites []*list // lists that may replace the dataset
	replacing  bool    // an overwrite has begun, and the new dataset is not on record yet
	unfinished []string
	dataset
}

func newSequence(t *testing.T, seed uint64) *sequence {
	s := &sequence{seed: seed, format: formats[seed%uint64(len(formats))], exports: seed%7 == 6, web: &web{}}
	s.World = e2e.New(t, standin.Options{Picture: s.web.serve})
	s.disk = testenv.Tmpfs(t, roomyDisk)
	s.out = filepath.Join(s.disk.Dir, "out")
	s.dataset = newDataset()
	return s
}

func (s *sequence) play() {
	s.random = rand.New(rand.NewPCG(s.seed, 0))
	s.first = s.newList(2*shardSize + 1 + s.random.IntN(shardSize))
	for step := range uint64(steps) {
		// A step that goes another way in a replay does not shift the choices of later ones.
		s.random = rand.New(rand.NewPCG(s.seed, step+1))
		s.meddle()
		s.step(s.chooseCommands()...)
	}
	s.wrapUp()
	if *duration == 0 {
		s.T.Log("\n" + s.log.String())
	}
}

// wrapUp takes the ways out that the manual gives. They must lead to a sound dataset.
func (s *sequence) wrapUp() {
	s.step(s.resume(true))
	if len(s.parts) == 0 {
		s.step(s.download(false))
	}
	s.step(s.repair())
	s.step(s.resume(false))
	s.step(s.verify())
	if len(s.unfinished) > 0 {
		s.fail("work is left at the end: status lists %q", s.unfinished)
	}
}

// step runs commands at once, and holds the outcome against the model.
func (s *sequence) step(commands ...*command) {
	before := s.situation()
	for _, c := range commands {
		s.announce(c)
	}
	s.run(commands)
	s.readStatus()
	s.observe(commands)
	for _, c := range commands {
		s.checkExit(c, commands, before)
	}
	s.settlePromises(commands, before)
	if len(commands) == 1 && commands[0].Code == 0 && commands[0].afterSuccess != nil {
		commands[0].afterSuccess()
	}
	s.forgetEnded()
}

func (s *sequence) note(format string, args ...any) { fmt.Fprintf(&s.log, format+"\n", args...) }

func (s *sequence) fail(format string, args ...any) {
	s.T.Helper()
	s.T.Fatalf("%s\nReplay: go test ./test/model -duration 0 -seed %d\n\n%s\nThe folder holds: %s",
		fmt.Sprintf(format, args...), s.seed, s.log.String(), strings.Join(s.fileNames(""), " "))
}

func (s *sequence) chance(percent int) bool { return s.random.IntN(100) < percent }

func pick[T any](s *sequence, among []T) T { return among[s.random.IntN(len(among))] }

func filter[T any](all []T, keep func(T) bool) (kept []T) {
	for _, item := range all {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
