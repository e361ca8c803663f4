package job

import (
	"math/rand/v2"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
)

// wideWindow is more than rivals alone call for. A wider one means that the worker's news is old.
const wideWindow = 1 << 16

// A window spreads workers over the lowest shards without a word between them.
// Each picks by chance within its window, which grows when it meets a rival and
// shrinks when it does not. So a lone worker goes in order, and of any number
// about five picks in six succeed. The zero window holds one shard.
//
// Where shards go faster than news of them, windows grow wide, and single picks would break
// the free shards into as many pieces, which every worker must read and hold. So a
// worker that is back at once goes on with the neighbours of its last pick.
type window struct {
	extra int

	last       int // shard that was claimed
	lastAt     time.Time
	neighbours int  // that may still be taken after it
	isNext     bool // the latest pick is one of them
}

func (w *window) pick(shards shardset.Set) (int, bool) {
	if shards.Empty() {
		return 0, false
	}
	w.isNext = w.neighbours > 0 && time.Since(w.lastAt) < time.Second && shards.Contains(w.last+1)
	if w.isNext {
		w.neighbours--
		return w.last + 1, true
	}
	width := w.extra + 1
	if w.extra > wideWindow && rand.N(4) == 0 {
		width = 64 // the supervisor's news stops at the lowest free shards, so somebody must take them
	}
	id, found := shards.Nth(rand.N(width))
	if !found { // the set is smaller than the window
		id, _ = shards.Nth(rand.N(shards.Len()))
	}
	return id, true
}

// hit says that the pick was claimed.
func (w *window) hit(id int) {
	w.last, w.lastAt = id, time.Now()
	if !w.isNext {
		w.neighbours = w.extra / 16
		w.narrow()
	}
}

// miss says that a rival had the pick.
func (w *window) miss() {
	const most = 1 << 20
	if !w.isNext {
		w.extra = min(2*w.extra+1, most)
	}
}

func (w *window) narrow() { w.extra = w.extra * 7 / 8 }
