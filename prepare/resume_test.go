package prepare

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
)

// bigList is too long for its fingerprint to cover its middle, and makes 6 shards.
func bigList() string { return urls(0, 60_000) }

func below(end int) func(int) bool { return func(id int) bool { return id < end } }

func snapshot(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			files[strings.TrimPrefix(path, dir)] = string(data)
		}
		return err
	}))
	return files
}

// rewrite changes a file and its date.
func rewrite(t *testing.T, path, content string, date time.Time) {
	must(t, os.Chtimes(writeFile(t, path, content), date, date))
}

func TestWrongResumeIsRefusedAndChangesNothing(t *testing.T) {
	dir, plan := t.TempDir(), t.TempDir()
	list := writeFile(t, dir+"/a.txt", bigList())
	first, err := prepareWith(t, plan, configFor(t, list), nil)
	must(t, err)
	must(t, first.plan.RemoveShard(t.Context(), 3))
	before := snapshot(t, plan)
	edited := writeFile(t, dir+"/edited", strings.Replace(bigList(), "031234", "x31234", 1))
	for want, c := range map[string]Config{
		"--image_size was 256 and is now 64": configFor(t, list, "image_size=64"),
		"the list's content has changed":     configFor(t, writeFile(t, dir+"/longer", bigList()+"x\n")),
		"rows 30001 to 40000":                configFor(t, edited),
	} {
		_, err := prepareWith(t, plan, c, nil)
		wantError(t, err, want, plan, "--incremental_mode overwrite")
		if !errors.Is(err, manifest.ErrMismatch) || !maps.Equal(snapshot(t, plan), before) {
			t.Errorf("%v: not ErrMismatch, or the plan changed", err)
		}
	}
	if other := prepared(t, configFor(t, edited)); len(other.plan.Manifest().Differences(first.plan.Manifest())) != 1 {
		t.Error("the manifests of two finished plans do not show the edit")
	}

	moved := filepath.Join(t.TempDir(), "moved")
	must(t, os.Rename(plan, moved))
	again, err := prepareWith(t, moved, configFor(t, writeFile(t, dir+"/copy.txt", bigList()), "timeout=3"), nil)
	must(t, err)
	wantEqual(t, again.rows(t), strings.Fields(bigList()))
	reopened, err := Open(t.Context(), moved, "")
	must(t, err)
	if m := reopened.Manifest(); m.Options.Timeout != 3*time.Second || m.Differences(first.plan.Manifest()) != nil {
		t.Errorf("after a resume from a copy: %v, %q", m.Options.Timeout, m.Differences(first.plan.Manifest()))
	}
}

func TestOtherRowsOnAPipeAreRefused(t *testing.T) {
	plan, text := t.TempDir(), urls(0, 1000)
	run := func(text string, want func(int) bool) (outcome, error) {
		pipe, _ := piped(t, text, false)
		return prepareWith(t, plan, configFor(t, pipe, "number_sample_per_shard=100"), want)
	}
	_, err := run(text, below(6))
	must(t, err)
	for _, other := range []string{urls(1, 1001), strings.Replace(text, "000555", "x00555", 1), urls(0, 500)} {
		if _, err := run(other, nil); !errors.Is(err, manifest.ErrMismatch) {
			t.Errorf("got %v, want manifest.ErrMismatch", err)
		}
		if _, err := os.Stat(plan + "/shards/00006.arrow"); err == nil {
			t.Fatal("a shard was written from the wrong rows")
		}
	}
	o, err := run(text, nil)
	must(t, err)
	wantEqual(t, o.rows(t), strings.Fields(text))
}

func TestResumeSkipsFilesThatAreDone(t *testing.T) {
	dir, plan, date := t.TempDir(), t.TempDir(), time.Now().Add(-time.Hour)
	for i := range 12 {
		rewrite(t, filepath.Join(dir, string(rune('a'+i))+".txt"), urls(5*i, 5*i+5), date)
	}
	c := configFor(t, dir, "number_sample_per_shard=2")
	_, err := prepareWith(t, plan, c, below(33))
	must(t, err)
	// Were this file opened again, it would be refused.
	rewrite(t, dir+"/j.txt", strings.Repeat("\x00", len(urls(0, 5))), date)
	o, err := prepareWith(t, plan, c, func(id int) bool { return id >= 32 })
	must(t, err)
	wantEqual(t, o.written, []int{32, 33, 34, 35})
	rows, _ := shardRows(t, o.plan, 33)
	wantEqual(t, rows, strings.Fields(urls(55, 57)))

	rewrite(t, dir+"/j.txt", urls(0, 5), date.Add(time.Second))
	_, err = prepareWith(t, plan, c, nil)
	wantError(t, err, "the list's content has changed")
}

func TestInterruptedPrepareResumesToTheSameShards(t *testing.T) {
	c := configFor(t, writeFile(t, t.TempDir()+"/a.txt", urls(0, 95)), "number_sample_per_shard=10")
	location := t.TempDir()
	list, err := OpenList(t.Context(), c, OpenOptions{})
	must(t, err)
	plan, err := Create(t.Context(), location, list, 0)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err = plan.Write(ctx, list, Hooks{
		Written: func(id, _ int) {
			if id == 3 {
				cancel()
			}
		},
		Wait: func(ctx context.Context, id int) error {
			if id == 4 {
				<-ctx.Done()
			}
			return ctx.Err()
		},
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	_, err = plan.OpenShard(t.Context(), 4)
	wantError(t, err, "00004.arrow is missing", "it was interrupted")

	_, err = prepareWith(t, location, c, nil)
	must(t, err)
	if clean := prepared(t, c); !maps.Equal(snapshot(t, location), snapshot(t, clean.plan.Location())) {
		t.Errorf("the resumed plan differs from a clean one: %v", slices.Sorted(maps.Keys(snapshot(t, location))))
	}
}

func TestMendedListKeepsItsShards(t *testing.T) {
	plan, whole := t.TempDir(), gzipped(bigList())
	list := writeFile(t, t.TempDir()+"/a.txt.gz", whole[:len(whole)*3/4])
	stopped, err := prepareWith(t, plan, configFor(t, list), nil)
	wantError(t, err, list, "cut off", "the shards so far are kept")
	wantEqual(t, stopped.written, []int{0, 1, 2, 3})
	_, err = stopped.plan.OpenShard(t.Context(), 4)
	wantError(t, err, "prepare stopped", "cut off")
	before := stopped.plan.Manifest()

	writeFile(t, list, gzipped(urls(1, 60_000)))
	_, err = prepareWith(t, plan, configFor(t, list), nil)
	wantError(t, err, "not those that made shard 0")

	writeFile(t, list, whole)
	mended, err := prepareWith(t, plan, configFor(t, list, "quoting=none"), nil)
	must(t, err)
	wantEqual(t, mended.rows(t), strings.Fields(bigList()))
	wantEqual(t, mended.plan.Manifest().Differences(before), nil)

	writeFile(t, list, gzipped(bigList()+"more\n"))
	_, err = prepareWith(t, plan, configFor(t, list, "quoting=none"), nil)
	wantError(t, err, "the list's content has changed")
}

func TestALateDoubtfulRemainderKeepsTheShardsSoFar(t *testing.T) {
	text := "url,n\n" + strings.Repeat("http://a.test/3,3\n", 5000) + "http://a.test/-7,-7\n"
	plan, list := t.TempDir(), writeFile(t, t.TempDir()+"/a.csv", text)
	where := func(condition string) Config {
		return configFor(t, list, "where="+condition, "number_sample_per_shard=1000")
	}
	_, err := prepareWith(t, plan, where("n % 10 == 3"), nil)
	wantError(t, err, "x.mod(10)", "the shards so far are kept")
	_, err = prepareWith(t, plan, where("n < 3"), nil)
	if !errors.Is(err, manifest.ErrMismatch) {
		t.Errorf("a condition that keeps other rows took up the plan: %v", err)
	}
	mended, err := prepareWith(t, plan, where("n.mod(10) == 3"), nil)
	must(t, err)
	wantEqual(t, mended.rows(t)[4999:], []string{"http://a.test/3", "http://a.test/-7"})
}
