package prepare

import (
	"fmt"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/table"
)

// A flawKind is a kind of trouble that costs at most a row.
type flawKind struct {
	plural string
	told   int // how many of one file are reported one by one
}

var (
	flawLine     = flawKind{"lines are malformed or doubtful", 20}
	flawEncoding = flawKind{"cells are not UTF-8", 1}
	flawType     = flawKind{"cells do not fit their column's type", 5}
	flawSeveral  = flawKind{"URLs seem to be several", 1}
	flawBoxes    = flawKind{"rows have wrong boxes", 5}
	flawKey      = flawKind{"keys are empty or clash", 5}
)

// flaws counts one file's flaws, and reports the first few of each kind.
type flaws struct {
	file *listFile
	warn func(string)

	mu     sync.Mutex
	counts map[flawKind]int
}

func newFlaws(file *listFile, warn func(string)) *flaws {
	return &flaws{file: file, warn: warn, counts: map[flawKind]int{}}
}

// note passes on what was found in describing the file.
func (f *flaws) note(t *table.Table) {
	for _, note := range t.Notes {
		f.warn(f.file.Name() + ": " + note)
	}
}

func (f *flaws) addLine(line int, what string) {
	f.add(flawLine, func() string { return fmt.Sprintf("line %d: %s", line, what) })
}

func (f *flaws) add(kind flawKind, describe func() string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.counts[kind]++
	if f.counts[kind] <= kind.told {
		f.warn(f.file.Name() + ": " + describe())
	}
}

// total reports how many there were of each kind, where there were several.
func (f *flaws) total() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, kind := range []flawKind{flawLine, flawEncoding, flawType, flawSeveral, flawBoxes, flawKey} {
		if count := f.counts[kind]; count > 1 {
			f.warn(fmt.Sprintf("%s: in all, %d %s", f.file.Name(), count, kind.plural))
		}
	}
}
