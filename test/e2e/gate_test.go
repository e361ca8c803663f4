package e2e_test

import (
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
)

// A gate lets some URLs pass, and holds the answers to the others until it is opened.
// Those that passed do so again, as they are asked as controls.
type gate struct {
	waiting atomic.Int64
	opened  chan struct{}

	mu     sync.Mutex
	free   int64
	passed map[string]bool
}

func gated(t *testing.T, free int64) (*e2e.World, *gate) {
	t.Parallel()
	g := &gate{opened: make(chan struct{})}
	g.reset(free)
	return e2e.New(t, standin.Options{OnRequest: g.hold}), g
}

// liveList is a List with no 404. Behind a gate, that would wait for its verdict.
func liveList(w *e2e.World, rows int) string {
	text, err := os.ReadFile(w.List("list.csv", rows, ""))
	w.Must(err)
	return w.Write("list.csv", strings.ReplaceAll(string(text), "&status=404", ""))
}

// reset lets the next so many URLs pass, and no others.
func (g *gate) reset(free int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.free = free
	g.passed = map[string]bool{}
}

func (g *gate) hold(r *http.Request) {
	if g.passes(r.RequestURI) {
		return
	}
	g.waiting.Add(1)
	select {
	case <-g.opened:
	case <-r.Context().Done():
	}
}

func (g *gate) passes(url string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if int64(len(g.passed)) < g.free {
		g.passed[url] = true
	}
	return g.passed[url]
}
