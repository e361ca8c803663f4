package fetch

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
)

// Two of these bodies fit in memory at once.
func TestLargeSlowBodiesAreAskedForOnce(t *testing.T) {
	t.Parallel()
	const rows, name = 12, "a-1500000"
	for _, query := range []string{"?speed=1500000", "?speed=20000&gzip=1"} {
		r := newRig(t, standin.Options{})
		r.opts.Retries, r.opts.MaxMemory, r.opts.TempDir = 0, 4<<20, t.TempDir()
		urls := each(rows, func(i int) string { return r.URL("http", strings.Repeat("a", i+1)+".test", "/pic/"+name+query) })
		for _, got := range fetchAll(t, r.client(), urls...) {
			if !bytes.Equal(got.Body, picture(name)) {
				t.Fatalf("%s, %d bytes", got.verdict(), len(got.Body))
			}
		}
		left, err := os.ReadDir(r.opts.TempDir)
		if hits := r.Hits("/pic/" + name + query); hits != rows || len(left) > 0 || err != nil {
			t.Errorf("%s: %d requests for %d rows; left %v, %v", query, hits, rows, left, err)
		}
	}
}

func TestABodyWithNoPlaceToWaitFailsNoRow(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.opts.MaxMemory, r.opts.TempDir = 4<<20, filepath.Join(t.TempDir(), "missing")
	expect(t, fetchAll(t, r.client(), r.spread("a", 6, "-1500000?speed=10000000")...), tally{success: 6})
}

func TestLocalFilesWaitForRoom(t *testing.T) {
	t.Parallel()
	c, err := newIn(nil, Options{AllowLocalFiles: true, MaxMemory: 4 << 20})
	check(t, err)
	defer c.Close()
	want := picture("abc-2500000")
	path := writeFile(t, "a.jpg", string(want))
	for _, got := range fetchAll(t, c, each(20, func(int) string { return path })...) {
		if !bytes.Equal(got.Body, want) {
			t.Fatalf("%s, %d bytes", got.verdict(), len(got.Body))
		}
	}
}
