package worker

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// isOpen reports whether this process has a file of a folder open.
func isOpen(folder string) bool {
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	return slices.ContainsFunc(descriptors, func(descriptor string) bool {
		path, _ := os.Readlink(descriptor)
		return strings.HasPrefix(path, folder+"/")
	})
}

func TestAShardThatOnlyWaitsIsClosedAndOpenedAgain(t *testing.T) {
	testenv.Slow(t)
	gate := make(chan struct{})
	web := startWeb(t, standin.Options{OnRequest: func(r *http.Request) {
		if r.URL.Path == "/pic/slow" && r.URL.RawQuery != "1" {
			select {
			case <-gate:
			case <-r.Context().Done():
			}
		}
	}})
	var rows []listRow
	for number := range 240 {
		rows = append(rows, listRow{URL: fmt.Sprintf("/pic/%s?%d", []string{"fast", "slow"}[number%2], number)})
	}
	opts := plannedRows(t, web, rows, func(c *prepare.Config) {
		c.NumberSamplePerShard, c.HostConcurrency, c.PutOffAfter = 120, 1, 0
	})
	var progress Progress
	ended := make(chan error)
	go func() {
		var err error
		progress, err = Run(t.Context(), opts)
		ended <- err
	}()

	folder := filepath.Join(opts.Dataset, "_job", "shards", "1")
	for began := time.Now(); web.Hits("/pic/fast?238") == 0 || isOpen(folder); time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Error("the second shard's spool stays open")
			break
		}
	}
	close(gate)
	must(t, <-ended)
	if progress.Successes != 240 || progress.NewRows != 240 {
		t.Errorf("%+v, want each row once", progress)
	}
}
