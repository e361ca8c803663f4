package e2e_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"image/jpeg"
	"io"
	"net"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

// testdata/stopped holds jobs that the releases de4af7a and 3d3a002 were killed in. Never
// regenerate them. Each has two shards of four rows, and row N is a picture 16+N wide.
const (
	stoppedFolder  = "/mnt/job"        // where they were made
	stoppedAddress = "127.0.0.77:8077" // their server; spools hold checksums of the URLs
	stoppedWidth   = 16
)

// stoppedDate is that of their files: a removal checks its list's, and a new heartbeat would count as alive.
var stoppedDate = time.Unix(1_700_000_000, 0)

func TestJobsThatEarlierReleasesLeftHalfDoneFinish(t *testing.T) {
	t.Parallel()
	testenv.Isolated(t)
	asked := serveStoppedJobs(t)
	resume := []string{"resume", "dataset"}
	retry := []string{"retry", "dataset", "--causes", "410"}
	everyRow := upTo(8)
	rowsLeft := []int{0, 2, 3, 4, 6, 7}
	for _, tc := range []struct {
		job             string
		command         []string
		fetched, stored []int
	}{
		// Shard 0 is done, and rows 4 to 6 are in a spool.
		{"de4af7a-download", resume, []int{7}, everyRow},
		{"3d3a002-download", resume, []int{7}, everyRow},
		// Rows 1, 5 and 6 had failed. Shard 0 is rewritten, and row 5 is in a spool.
		{"de4af7a-retry", resume, []int{6}, everyRow},
		{"de4af7a-retry", retry, []int{6}, everyRow},
		{"3d3a002-retry", resume, []int{6}, everyRow},
		{"3d3a002-retry", retry, []int{6}, everyRow},
		// Rows 1 and 5 are to go. The first has only its request on record; the second has rewritten shard 0.
		{"3d3a002-removal-reading", resume, nil, rowsLeft},
		{"3d3a002-removal-rewriting", resume, nil, rowsLeft},
		// Shard 0 is done, and the commit of shard 1 is begun.
		{"3d3a002-export", resume, nil, everyRow},
	} {
		t.Run(tc.job+"/"+tc.command[0], func(t *testing.T) {
			w := e2e.New(t, standin.Options{})
			unpackStoppedJob(w, tc.job)
			w.Start("status", "dataset", "--json").Expect(0, `"unfinished"`)
			w.Run(tc.command...)
			if got := asked(); !slices.Equal(got, tc.fetched) {
				t.Errorf("rows %v were fetched, want %v", got, tc.fetched)
			}
			if got := storedRows(w); !slices.Equal(got, tc.stored) {
				t.Errorf("rows %v are stored, want %v", got, tc.stored)
			}
			w.Run("verify", "dataset")
			w.Start(resume...).Expect(0, "Nothing to resume")
		})
	}
}

// serveStoppedJobs returns a function that gives the rows asked for since its last call.
func serveStoppedJobs(t *testing.T) (asked func() []int) {
	var mu sync.Mutex
	var rows []int
	server := &http.Server{Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		var row int
		if _, err := fmt.Sscanf(r.URL.Path, "/%d.jpg", &row); err != nil {
			http.NotFound(out, r)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		rows = append(rows, row)
		_, _ = out.Write(testpic.JPEG(uint64(row), stoppedWidth+row, stoppedWidth)) // the row would be missing
	})}
	listener, err := net.Listen("tcp", stoppedAddress)
	if err != nil {
		t.Fatal(err)
	}
	go server.Serve(listener) //nolint:errcheck // it fails only on Close
	t.Cleanup(func() { _ = server.Close() })
	return func() []int {
		mu.Lock()
		defer mu.Unlock()
		asked := rows
		rows = nil
		return asked
	}
}

// unpackStoppedJob copies a job as if it had been made in the working folder.
func unpackStoppedJob(w *e2e.World, job string) {
	w.Must(os.CopyFS(w.Dir, os.DirFS(path.Join(repository(w.T), "testdata/stopped", job))))
	for name, content := range allFiles(w, ".") {
		if path.Ext(name) == ".json" {
			w.Write(name, strings.ReplaceAll(string(content), stoppedFolder, w.Dir))
		}
		w.Must(os.Chtimes(w.Path(name), stoppedDate, stoppedDate))
	}
}

// storedRows tells the pictures in the tars by their widths, and checks their captions.
func storedRows(w *e2e.World) (rows []int) {
	var captions, want []string
	for _, shard := range []string{"dataset/00000.tar", "dataset/00001.tar"} {
		archive := tar.NewReader(strings.NewReader(readText(w, shard)))
		for {
			header, err := archive.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			w.Must(err)
			content, err := io.ReadAll(archive)
			w.Must(err)
			switch path.Ext(header.Name) {
			case ".txt":
				captions = append(captions, string(content))
			case ".jpg":
				picture, err := jpeg.Decode(bytes.NewReader(content))
				w.Must(err)
				row := picture.Bounds().Dx() - stoppedWidth
				rows = append(rows, row)
				want = append(want, fmt.Sprint("picture ", row))
			}
		}
	}
	if !slices.Equal(captions, want) {
		w.T.Errorf("the captions are %q, want %q", captions, want)
	}
	return rows
}
