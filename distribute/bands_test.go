package distribute

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/worker/search"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

func TestWorkersShareTheSearchForNearHashes(t *testing.T) {
	usual := minSharedHashes
	minSharedHashes = 1
	defer func() { minSharedHashes = usual }()

	f := plainFixture("webdataset")
	f.change = func(n int, o *writer.Outcome) { // the last shard has the first one's pictures again
		o.Image = testpic.JPEG(uint64(n%20), 96, 64)
		o.Width, o.Height, o.OriginalWidth, o.OriginalHeight = 96, 64, 96, 64
	}
	dir := f.write(t)
	config := ExportConfig()
	config.OutputFolder = dir
	what := Removal{Duplicates: search.Similar}
	shared := 0
	count := func(message string) {
		if strings.Contains(message, "near hashes") {
			shared++
		}
	}

	would, err := Remove(t.Context(), config, what, Options{DryRun: io.Discard, Notify: count})
	if err != nil || would.Samples != 8 || shared != 1 {
		t.Fatalf("a dry run would remove %d after %d shared searches: %v", would.Samples, shared, err)
	}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_, err = Remove(ctx, config, what, Options{Notify: func(message string) {
		if strings.Contains(message, "near hashes") {
			stop()
		}
	}})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("the stopped run gave %v", err)
	}

	resumed, err := Resume(t.Context(), Resumption{Dataset: dir}, Options{Notify: count})
	if err != nil || resumed.Removed == nil || shared != 2 {
		t.Fatalf("resumed %+v after %d shared searches: %v", resumed, shared, err)
	}
	for _, saved := range readBack(t, dir) {
		isCopy := saved.n >= 20 && saved.n%5 != 4
		if row.IsRemoved(saved.Error) != isCopy {
			t.Errorf("row %d has the error %q", saved.n, saved.Error)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(dir, "_job", "passes", "*")); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}
