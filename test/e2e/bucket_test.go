package e2e_test

import (
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
)

// withLastRowHold returns a world that leaves row 39 unanswered while hold is set.
func withLastRowHold(t *testing.T) (w *e2e.World, hold *atomic.Bool) {
	hold = new(atomic.Bool)
	return e2e.New(t, standin.Options{OnRequest: func(r *http.Request) {
		if hold.Load() && r.URL.Query().Get("row") == "39" {
			<-r.Context().Done()
		}
	}}), hold
}

// changeNodes stops a worker at the last row of four shards of ten. It must leave
// the shard's other rows in the bucket, for a worker that lacks its disk.
func changeNodes(w *e2e.World, holdLastRow *atomic.Bool, plan, dataset string) {
	worker := []string{"worker", "--input", plan, "--output", dataset}
	holdLastRow.Store(true)
	p := w.Start(slices.Concat(worker, []string{"--spool_dir", "node1"})...)
	store, err := storage.Open(w.T.Context(), dataset, storage.Options{})
	w.Must(err)
	w.Await("all other rows are finished", func() bool {
		workers, _ := job.New(store).Workers(w.T.Context())
		return len(workers) == 1 && workers[0].Rows == 39 && workers[0].Shards == 3
	})
	w.Must(p.Process.Signal(syscall.SIGTERM))
	p.Expect(143)
	w.Must(os.RemoveAll(w.Path("node1")))
	holdLastRow.Store(false)
	before := w.Web.Requests()
	w.Run(worker...)
	if requests := w.Web.Requests() - before; requests >= 10 {
		w.T.Errorf("the last row took %d requests, as if its shard began anew", requests)
	}
}
