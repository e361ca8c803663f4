package removal

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/worker/search"
)

const (
	byKey      = row.CauseRemovedKey
	duplicate  = row.CauseRemovedDuplicate
	repeated   = row.CauseRemovedRepeat
	withSample = row.CauseRemovedSample
)

func TestOnlyTheNamedRowsGo(t *testing.T) {
	f := newFixture(t)
	f.commit(sample{"a", photo(1)}, sample{"b", nil}, sample{"c", photo(2)})
	f.commit(sample{"d", photo(3)})
	f.commit(sample{"e", photo(4)}, sample{"f", photo(5)}, sample{"g", photo(6)})
	found := f.remove(search.Request{
		Keys: f.list("a", "b", "unknown"), URLs: f.list(urlOf("a"), urlOf("e")), Hosts: f.list("other.test"),
		Hashes: f.list("sha256", hashOf(photo(5)), hashOf(photo(9))), Where: "key = 'c'",
	})
	f.expectMarked(causes{"a": byKey, "b": byKey, "c": row.CauseRemovedWhere, "e": row.CauseRemovedURL, "f": row.CauseRemovedHash})
	counts := found.Counts()
	f.expect("counts", []int64{found.Rows, counts.Samples, counts.FailedRows, counts.Causes[byKey]}, "[7 4 1 2]")
	f.expect("shards", []any{found.Rewrite.String(), found.Gaps()}, "[0,2 []]")
	f.expect("notices", f.notices, "no row has 1 of the 3 keys")
	if len(found.Unmatched) != 1 || found.Unmatched[0].Flag != "hosts" {
		t.Errorf("unmatched are %v", found.Unmatched)
	}
	bans := f.bans()
	if bans.OfURL(urlOf("b")) == "" || bans.OfHash(hashOf(photo(5))) == "" || bans.OfHash(hashOf(photo(9))) == "" {
		t.Error("something may come back")
	}
	if bans.OfURL(urlOf("d")) != "" || bans.OfHash(hashOf(photo(1))) != "" {
		t.Error("too much is banned")
	}
}

func TestARangeAndABadConditionLeaveOtherRows(t *testing.T) {
	f := newFixture(t)
	f.commit(sample{"a", photo(1)})
	f.commit(sample{"b", photo(2)})
	if _, err := f.search(search.Request{Keys: f.list("a", "b"), Where: "nothing > 1"})(false); !errors.Is(err, ErrRequest) {
		t.Errorf("got %v", err)
	}
	f.Within = shardset.Of(1)
	f.remove(search.Request{Keys: f.list("a", "b")})
	f.expectMarked(causes{"b": byKey})
}

func TestOneOfEqualPicturesAlwaysStays(t *testing.T) {
	exact := search.Request{Duplicates: "exact"}
	for name, c := range map[string]struct {
		remove func(f *fixture)
		want   causes
	}{
		"the first": {func(f *fixture) { f.remove(exact) }, causes{"b": duplicate, "c": duplicate}},
		"not one that is named": {func(f *fixture) {
			f.remove(search.Request{Duplicates: "exact", Keys: f.list("a")})
		}, causes{"a": byKey, "c": duplicate}},
		"not one that was removed since the search": {func(f *fixture) {
			decide := f.search(exact)
			f.remove(search.Request{Keys: f.list("a")})
			_, err := decide(false)
			f.check(err)
		}, causes{"a": byKey, "c": duplicate}},
		"not one that was moved away": {func(f *fixture) {
			f.check(os.Remove(f.tar(0)))
			found := f.remove(exact)
			f.expect("gaps", found.Gaps(), "[{0 "+Moved+"}]")
			f.expect("shards", []string{found.Rewrite.String(), found.Lagging().String()}, "[1 0]")
		}, causes{"a": duplicate, "c": duplicate}},
		"one that was moved, if that is trusted": {func(f *fixture) {
			f.check(os.Remove(f.tar(0)))
			f.expect("gaps", f.remove(search.Request{Duplicates: "exact", SkipMoved: true}).Gaps(), "[]")
		}, causes{"b": duplicate, "c": duplicate}},
		"not a damaged one": {func(f *fixture) {
			f.write(f.tar(0), []byte(strings.Replace(f.read(f.tar(0)), "\xff\xd8", "\xff\xd9", 1)))
			f.expect("gaps", f.remove(exact).Gaps(), "[{0 "+search.Damaged+"}]")
		}, causes{"a": duplicate, "c": duplicate}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.commit(sample{"a", photo(1)}, sample{"other", photo(2)}, sample{"failed", nil})
			f.commit(sample{"b", photo(1)}, sample{"c", photo(1)}, sample{"failed2", nil})
			c.remove(f)
			f.expectMarked(c.want)
			if f.bans().OfHash(hashOf(photo(1))) != "" || f.bans().OfURL(urlOf("c")) == "" {
				t.Error("the wrong thing is banned")
			}
		})
	}
}

func TestAllCopiesOfATooFrequentPictureGo(t *testing.T) {
	f := newFixture(t)
	f.commit(sample{"a", photo(1)}, sample{"x", photo(2)}, sample{"b", photo(1)})
	f.commit(sample{"y", photo(2)}, sample{"c", photo(1)})
	f.remove(search.Request{MaxRepeats: 2, Keys: f.list("b")})
	f.expectMarked(causes{"a": repeated, "b": byKey, "c": repeated})
	if f.bans().OfHash(hashOf(photo(1))) == "" || f.bans().OfHash(hashOf(photo(2))) != "" {
		t.Error("the wrong picture is banned")
	}
}

func TestSimilarPicturesAreCountedAndTheSharpestStays(t *testing.T) {
	for _, format := range []string{"webdataset", "parquet"} {
		f := newFixture(t)
		f.layout.Format = format
		f.commit(sample{"small", smaller(1, 0.6)}, sample{"x", photo(2)}, sample{"other", photo(3)})
		f.commit(sample{"large", photo(1)}, sample{"y", photo(2)}, sample{"z", smaller(2, 0.8)})
		f.remove(search.Request{Duplicates: search.Similar, MaxRepeats: 2})
		f.expectMarked(causes{"small": duplicate, "x": repeated, "y": repeated, "z": repeated})
	}
}

func TestASampleGoesOrStaysAsOne(t *testing.T) {
	f := newFixture(t)
	f.layout.GroupRows = true
	logo := photo(9)
	f.commit(sample{"a.0", logo}, sample{"a.1", photo(1)}, sample{"b.0", logo}, sample{"b.1", photo(2)}, sample{"b.2", nil})
	f.commit(sample{"c.0", logo}, sample{"c.1", photo(1)}, sample{"d.0", logo}, sample{"d.1", photo(3)})
	counts := f.remove(search.Request{Duplicates: "exact", URLs: f.list(urlOf("b.1"))}).Counts()
	f.expectMarked(causes{"b.0": withSample, "b.1": row.CauseRemovedURL, "b.2": withSample, "c.0": duplicate, "c.1": withSample})
	f.expect("counts", []int64{counts.Samples, counts.FailedRows}, "[2 1]")
	if f.bans().OfURL(urlOf("b.0")) != "" || f.bans().OfURL(urlOf("c.0")) != "" {
		t.Error("a picture that other samples may need is banned")
	}
}

func TestAStoppedRemovalIsFinishedByTheNext(t *testing.T) {
	f := newFixture(t)
	f.commit(sample{"a", photo(1)})
	f.commit(sample{"b", photo(2)})
	f.remove(search.Request{Keys: f.list("a")})
	found := f.remove(search.Request{Keys: f.list("b")})
	f.expect("shards", found.Rewrite.String(), "0-1")
	found.GiveUp(1, "full")
	f.expect("what is left", []any{found.Counts().Samples, found.Gaps()}, "[1 [{1 full}]]")
}

func TestScrubbingLeavesNoCopyOfARow(t *testing.T) {
	f := newFixture(t)
	f.commit(sample{"a", photo(1)}, sample{"b", photo(1)})
	f.check(f.Job.Store().Put(t.Context(), export.IndexFolder+"/0.extras", photo(1), 0))
	telling := f.write(filepath.Join(f.LogFolder, "1.log"), []byte("cannot get "+urlOf("b")))
	harmless := f.write(filepath.Join(f.LogFolder, "2.log"), []byte("done"))
	f.remove(search.Request{Duplicates: "exact", Scrub: true})
	f.expectMarked(causes{"b": row.Scrubbed(duplicate)})
	for _, path := range []string{telling, f.Job.Store().Location(export.IndexFolder)} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s is still there", path)
		}
	}
	f.expect("the other log", f.read(harmless), "done")
}

func TestADryRunShowsWhatWouldGoAndRecordsNothing(t *testing.T) {
	f := newFixture(t)
	f.commit(sample{"small", smaller(1, 0.6)}, sample{"equal", smaller(1, 0.6)}, sample{"large", photo(1)})
	f.commit(sample{"leak", photo(2)}, sample{"other", photo(3)})
	var err error
	f.Gallery, err = NewGallery(f.Config)
	f.check(err)
	defer f.Gallery.Close()
	references, prefix := t.TempDir(), filepath.Join(t.TempDir(), "preview")
	f.write(filepath.Join(references, "benchmark.jpg"), smaller(2, 0.8))
	f.write(filepath.Join(references, "broken.jpg"), []byte("no picture"))

	found := f.remove(search.Request{Duplicates: search.Similar, SimilarTo: references, Preview: prefix})
	f.expectMarked(nil)
	f.expect("counts", found.Counts().Causes, "map["+duplicate+":2 "+row.CauseRemovedSimilar+":1]")
	f.expect("gaps", found.Gaps(), "1 cannot be read")
	if keys := f.read(prefix + ".txt"); keys != "small\nequal\nleak\n" {
		t.Errorf("the keys are %q", keys)
	}
	page := f.read(prefix + ".html")
	f.expect("the reference", page, "benchmark.jpg")
	f.expect("pictures, and copies that stay", []int{strings.Count(page, "data:image"), strings.Count(page, ">large")}, "[6 2]")
}

func TestAPreviewFindsPicturesThatTheSearchDidNotRead(t *testing.T) {
	f := newFixture(t)
	f.commit(sample{"a", photo(1)}, sample{"b", nil}, sample{"c", photo(2)})
	prefix := filepath.Join(t.TempDir(), "preview")
	f.remove(search.Request{Keys: f.list("b", "c"), Preview: prefix})
	page := f.read(prefix + ".html")
	f.expect("tiles", []int{strings.Count(page, "data:image"), strings.Count(page, "no picture")}, "[1 1]")
}

func TestADatasetIsNeverItsOwnReference(t *testing.T) {
	f := newFixture(t)
	f.commit(sample{"a", photo(1)})
	linked := t.TempDir()
	f.check(os.Symlink(f.tar(0), filepath.Join(linked, "other.tar")))
	for _, location := range []string{f.Config.OutputFolder, filepath.Dir(f.Config.OutputFolder), f.tar(0), linked} {
		lists := &search.Lists{Request: search.Request{SimilarTo: location}}
		f.expect(location, ReadReferences(t.Context(), f.Config, lists, nil, func(string) {}), "overlaps the dataset")
	}
}
