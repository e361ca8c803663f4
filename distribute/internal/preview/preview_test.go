package preview

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	must(t, err)
	return string(text)
}

func written(t *testing.T, entries ...Entry) (keys, page string) {
	t.Helper()
	prefix := filepath.Join(t.TempDir(), "preview")
	p, err := New(t.Context(), prefix)
	must(t, err)
	for _, e := range entries {
		must(t, p.Add(e))
	}
	must(t, p.Close())
	return read(t, prefix+".txt"), read(t, prefix+".html")
}

func TestEachGoesBesideTheCopyThatStays(t *testing.T) {
	picture := row.Outcome{Image: testpic.JPEG(1, 40, 30), OriginalWidth: 640, OriginalHeight: 480}
	keys, page := written(t,
		Entry{
			Key: "007", Cause: "as a duplicate",
			Read: func() (row.Outcome, error) { return picture, nil },
			Kept: func() (string, row.Outcome, error) { return "003", picture, nil },
		},
		Entry{Key: "<b>8", Cause: "<script>"},
		Entry{Key: "009", Cause: "by hash", Read: func() (row.Outcome, error) { return row.Outcome{}, errors.New("<i>cut short") }},
	)
	if keys != "007\n<b>8\n009\n" {
		t.Errorf("the keys are %q", keys)
	}
	for _, want := range []string{`3 rows`, `<img .*goes.*007.*640×480.*<img .*stays.*003`, `&lt;b&gt;8`, `&lt;script&gt;`, `&lt;i&gt;cut short`} {
		if !regexp.MustCompile(want).MatchString(page) {
			t.Errorf("the page lacks %s", want)
		}
	}
	if strings.Contains(page, "<script") || strings.Contains(page, "This page shows") {
		t.Error("the page has a script, or claims to be a sample")
	}
}

func TestOfManyOnlyASpreadIsRead(t *testing.T) {
	const count = 20_000
	var reads atomic.Int64
	var entries []Entry
	for i := range count {
		e := Entry{Key: fmt.Sprint("k", i), Cause: "common", Read: func() (row.Outcome, error) {
			reads.Add(1)
			return row.Outcome{}, nil
		}}
		if i%4000 == 0 {
			e.Cause = "rare"
		}
		entries = append(entries, e)
	}
	keys, page := written(t, entries...)
	if strings.Count(keys, "\n") != count || reads.Load() != maxShown {
		t.Errorf("%d keys, and %d reads", strings.Count(keys, "\n"), reads.Load())
	}
	for _, want := range []string{"This page shows 1,000", "<p>5 rows", "995 of 19,995 rows"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	var quarters [4]int
	for _, key := range regexp.MustCompile(`<bdi>k(\d+)`).FindAllStringSubmatch(page, -1) {
		number, _ := strconv.Atoi(key[1])
		quarters[4*number/count]++
	}
	if min(quarters[0], quarters[1], quarters[2], quarters[3]) < maxShown/5 {
		t.Errorf("the quarters have %v", quarters)
	}
}

func TestAnAbortLeavesEarlierFiles(t *testing.T) {
	folder := t.TempDir()
	prefix := filepath.Join(folder, "preview")
	must(t, os.WriteFile(prefix+".txt", []byte("earlier"), 0o666))
	p, err := New(t.Context(), prefix)
	must(t, err)
	must(t, p.Add(Entry{Key: "1"}))
	p.Abort()
	if files, _ := os.ReadDir(folder); len(files) != 1 || read(t, prefix+".txt") != "earlier" {
		t.Errorf("the folder has %v", files)
	}
}
