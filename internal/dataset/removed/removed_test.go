package removed

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

const (
	byKey, byURL = row.CauseRemovedKey, row.CauseRemovedURL
	someURL      = "http://a.test/1.jpg"
)

// A fixture is the store of a dataset whose shards 0 and 1 are done.
type fixture struct {
	*testing.T
	store storage.Store
}

func newFixture(t *testing.T) fixture {
	store, err := storage.Open(t.Context(), t.TempDir(), storage.Options{})
	f := fixture{t, store}
	f.check(err)
	return f
}

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// draft marks rows of shard 0.
func (f fixture) draft(scrub bool, marks Marks) *Draft {
	d := NewDraft(f.store, shardset.Of(0, 1), scrub)
	f.Cleanup(d.Abort)
	f.check(d.Mark(f.Context(), 0, marks))
	return d
}

func (f fixture) open() *Record {
	f.Helper()
	record, err := Open(f.Context(), f.store)
	f.check(err)
	return record
}

func (f fixture) expectMarks(record *Record, shard int, want Marks) {
	f.Helper()
	if got, err := record.Marks(f.Context(), shard); err != nil || !maps.Equal(got, want) {
		f.Errorf("shard %d has the marks %v, want %v: %v", shard, got, want, err)
	}
}

func (f fixture) bans(shard int, isDone bool) Bans {
	f.Helper()
	bans, err := f.open().Bans(shard, isDone)
	f.check(err)
	return bans
}

func (f fixture) files(pattern string) []string {
	paths, err := filepath.Glob(f.store.Location(folder + "/" + pattern))
	f.check(err)
	return paths
}

func TestARemovalCountsOnlyOncePublished(t *testing.T) {
	f := newFixture(t)
	d := f.draft(false, Marks{3: byKey, 70_000: byURL})
	f.check(d.Mark(t.Context(), 1, Marks{0: byURL}))
	d.Matched["named"], d.Matched["missed"] = true, false
	record := f.open()
	f.expectMarks(record, 0, nil)

	f.check(d.Publish(t.Context()))
	d.Abort()
	f.check(record.Refresh())
	f.check(record.Refresh())
	f.expectMarks(record, 0, Marks{3: byKey, 70_000: byURL})
	f.expectMarks(record, 1, Marks{0: byURL})
	f.expectMarks(record, 2, nil)
	got := slices.Concat(record.Matched("named"), record.Matched("missed"), record.Matched("other"))
	if !slices.Equal(got, []bool{true, false}) {
		t.Errorf("of the files it has noted %v", got)
	}
}

func TestEmptyAndAbortedDraftsLeaveNoRemoval(t *testing.T) {
	f := newFixture(t)
	f.check(f.draft(false, nil).Publish(t.Context()))
	f.draft(false, Marks{1: byKey}).Abort()
	if left := f.files("*.*"); left != nil {
		t.Errorf("they left %v", left)
	}
}

func TestTheFirstCauseStandsAndScrubbingIsNeverUndone(t *testing.T) {
	m := Marks{}
	for i, step := range [][2]string{
		{byKey, byKey}, {byURL, byKey}, {row.Scrubbed(byURL), row.Scrubbed(byKey)}, {byURL, row.Scrubbed(byKey)},
	} {
		m.Add(0, step[0])
		if m[0] != step[1] {
			t.Errorf("step %d gives %q, want %q", i, m[0], step[1])
		}
	}

	f := newFixture(t)
	for i, cause := range []string{byKey, row.Scrubbed(byKey), byKey, byKey} {
		d := f.draft(row.IsScrubbed(cause), Marks{9: cause, i: byURL})
		d.BanURL(URLOf(someURL))
		f.check(d.Publish(t.Context()))
	}
	f.expectMarks(f.open(), 0, Marks{0: byURL, 1: byURL, 2: byURL, 3: byURL, 9: row.Scrubbed(byKey)})
	if got := f.bans(2, false).OfURL(someURL); got != row.Scrubbed(row.CauseRemovedBefore) {
		t.Errorf("the URL is banned as %q", got)
	}
}

func TestBansHoldForTheRowsThatTheRemovalDidNotSee(t *testing.T) {
	f := newFixture(t)
	d := f.draft(false, Marks{0: byKey})
	for _, name := range []string{"z", "y", "x", "x"} {
		d.BanURL(URLOf(someURL + name))
		d.BanHash("AB" + name)
	}
	f.check(d.Publish(t.Context()))
	for name, c := range map[string]struct {
		shard  int
		isDone bool
		want   string
	}{
		"a new shard":       {2, false, row.CauseRemovedBefore},
		"a retry":           {0, true, row.CauseRemovedBefore},
		"a shard made anew": {0, false, ""}, // the duplicate that stayed may have that URL
	} {
		bans := f.bans(c.shard, c.isDone)
		for _, name := range []string{"x", "y", "z"} {
			if bans.OfURL(someURL+name) != c.want || bans.OfHash("ab"+name) != row.CauseRemovedBefore {
				t.Errorf("%+v: %s is banned as %q and %q", c, name, bans.OfURL(someURL+name), bans.OfHash("ab"+name))
			}
		}
		if bans.OfURL(someURL)+bans.OfURL("")+bans.OfHash("ab")+bans.OfHash("") != "" {
			t.Errorf("%s: something else is banned", name)
		}
	}
	for _, path := range f.files("*") {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte("a.test")) {
			t.Errorf("%s tells a URL", path)
		}
	}
}

func TestAHashIsBannedAgainOnlyToScrubIt(t *testing.T) {
	f := newFixture(t)
	for i, step := range []struct{ scrub, isNew bool }{{false, true}, {false, false}, {true, true}, {true, false}, {false, false}} {
		d := f.draft(step.scrub, nil)
		d.BanHash("ab")
		d.SkipBanned(f.bans(0, true))
		before := len(f.files("*.json"))
		f.check(d.Publish(t.Context()))
		if isNew := len(f.files("*.json")) > before; isNew != step.isNew {
			t.Errorf("step %d: a removal was added: %t", i, isNew)
		}
	}
}

func TestADraftSaysWhenItForgetsBans(t *testing.T) {
	d := newFixture(t).draft(false, nil)
	for i := range MaxBans + 1 {
		if d.Overflowed {
			t.Fatalf("it forgets after %d", i)
		}
		d.BanURL(URL(i + 1))
	}
	if !d.Overflowed {
		t.Error("it forgets in silence")
	}
}

// A record that read as empty would let removed pictures come back.
func TestADamagedRecordIsAnError(t *testing.T) {
	replace := func(old, with string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.Replace(data, []byte(old), []byte(with), 1) }
	}
	for name, c := range map[string]struct {
		pattern string
		damage  func([]byte) []byte
		want    string
	}{
		"a changed mark":  {"*.rows", replace("\x03", "\x04"), "wrong checksum"},
		"cut bans":        {"*.rows", func(data []byte) []byte { return data[:len(data)-1] }, "wrong checksum"},
		"a cut index":     {"*.json", func(data []byte) []byte { return data[:20] }, "cannot be read"},
		"a lost cause":    {"*.json", replace(`["`+byKey+`"]`, "[]"), "has no cause"},
		"a huge size":     {"*.json", replace(`"size":5,`, `"size":999999999999,`), "wrong checksum"},
		"a negative size": {"*.json", replace(`"size":5,`, `"size":-5,`), "wrong checksum"},
		"odd shards":      {"*.json", replace(`"0-1"`, `"x"`), "cannot be read"},
		"a later format":  {"*.json", replace(`"format_version":1`, `"format_version":2`), "use a newer"},
	} {
		f := newFixture(t)
		d := f.draft(false, Marks{3: byKey})
		d.BanHash("ab")
		f.check(d.Publish(t.Context()))
		path := f.files(c.pattern)[0]
		data, err := os.ReadFile(path)
		f.check(err)
		f.check(os.WriteFile(path, c.damage(data), 0o666))

		record, err := Open(t.Context(), f.store)
		if err == nil {
			_, err = record.Marks(t.Context(), 0)
		}
		if err == nil {
			_, err = record.Bans(0, true)
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
