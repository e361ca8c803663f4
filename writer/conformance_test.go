package writer

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

func TestEachFormatHasTheCodeThatItsTraitsNeed(t *testing.T) {
	if len(formats) != len(shardfile.Formats) {
		t.Errorf("%q have code, and %+v have traits", allFormats, shardfile.Formats)
	}
	for _, traits := range shardfile.Formats {
		f, known := formats[traits.Name]
		got := []bool{known, f.create != nil, f.open != nil, f.search != nil, f.identify != nil}
		want := []bool{true, traits.OwnSamples || traits.ClassFolder != "", !traits.StatsOnly, !traits.StatsOnly, traits.OwnSamples}
		if !slices.Equal(got, want) {
			t.Errorf("%s has an entry, create, open, search and identify: %v, want %v", traits.Name, got, want)
		}
	}
}

// TestConformance holds every format on every store to one contract.
func TestConformance(t *testing.T) {
	eachStore(t, func(t *testing.T, fresh func() *Dataset) {
		for _, format := range allFormats {
			t.Run(format+"/commit", func(t *testing.T) { conformsOnCommit(t, fresh(), format) })
			t.Run(format+"/clear", func(t *testing.T) { conformsOnClear(t, fresh(), format) })
		}
		for _, format := range realFormats {
			t.Run(format+"/read", func(t *testing.T) { conformsOnRead(t, fresh(), format) })
			t.Run(format+"/retry", func(t *testing.T) { conformsOnRetry(t, fresh(), format) })
			t.Run(format+"/damage", func(t *testing.T) { conformsOnDamage(t, fresh(), format) })
			t.Run(format+"/no successes", func(t *testing.T) { conformsWithoutSuccesses(t, fresh(), format) })
		}
	})
}

func conformsOnCommit(t *testing.T, d *Dataset, format string) {
	ctx := t.Context()
	if _, err := d.Stats(ctx, 2, 5); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("stats before the commit: %v", err)
	}
	stats := commit(t, d, testShard(format, 5, "a"))
	if read := must(d.Stats(ctx, 2, 5)); !reflect.DeepEqual(read, stats) {
		t.Errorf("read %+v, committed %+v", read, stats)
	}
	wantDict := map[string]int{"success": 3, "HTTP Error 404: Not Found": 1, "Image decoding error": 1}
	if stats.Count != 5 || stats.Pass != 1 || stats.Worker != "a" || stats.Bytes != 1234 || !maps.Equal(stats.StatusDict, wantDict) {
		t.Errorf("stats are %+v", stats)
	}
	if done := maps.Collect(d.Done(ctx)); !maps.Equal(done, map[ShardName]error{testName: nil}) {
		t.Errorf("done are %v", done)
	}
	files := content(t, d)
	if want := wantedFiles(format); !slices.Equal(names(files), want) {
		t.Errorf("files are %q, want %q", names(files), want)
	}
	wantSound(t, d)

	if _, err := d.Commit(ctx, testShard(format, 5, "b")); !errors.Is(err, ErrSuperseded) {
		t.Errorf("a second commit gave %v", err)
	}
	wantSame(t, content(t, d), files)
	wantSame(t, files, cleanRun(t, testShard(format, 5, "a")))

	check(t, d.Clear(ctx))
	wantSame(t, snapshot(t, d, ""), nil)
}

// wantedFiles are those that a format's traits give a testShard of five rows, less the stats.
func wantedFiles(format string) []string {
	traits := shardfile.FormatOf(format)
	if traits.StatsOnly {
		return nil
	}
	want := []string{"00002.parquet"}
	if traits.CaptionsFile {
		want = append(want, "00002/metadata.jsonl")
	}
	for key, url := range map[string]string{"000020000": "http://host0.test/0.jpg", "000020002": "http://host2.test/2.jpg", "000020004": "http://host1.test/4.jpg"} {
		switch {
		case traits.Suffix != "":
			want = append(want, "00002"+traits.Suffix)
		case traits.ClassFolder != "":
			want = append(want, traits.ClassFolder+"/"+labelFolder(url)+"/"+key+".jpg")
		default:
			want = append(want, "00002/"+key+".jpg", "00002/"+key+".json", "00002/"+key+".txt")
		}
	}
	slices.Sort(want)
	return slices.Compact(want)
}

func wantSound(t testing.TB, d *Dataset) {
	t.Helper()
	verdict := must(d.Verify(t.Context(), testName))
	isDummy := must(d.Stats(t.Context(), testName.ID, testName.Digits)).Layout.Format == dummyFormat
	if !reflect.DeepEqual(verdict, Verdict{MetadataSound: !isDummy}) {
		t.Fatalf("verdict is %+v", verdict)
	}
	// MinIO goes on listing an upload that was aborted just as a part arrived, and
	// cannot abort it again. Only those count that a client could have removed.
	for _, suffix := range append([]string{captionsSuffix}, fileSuffixes...) {
		uploads := must(d.bulk.Uploads(t.Context(), fileName(testName, suffix)))
		for _, upload := range uploads {
			check(t, d.bulk.AbortUpload(t.Context(), upload))
		}
		if len(uploads) > 0 && len(must(d.bulk.Uploads(t.Context(), fileName(testName, suffix)))) < len(uploads) {
			t.Fatalf("uploads are left: %v", uploads)
		}
	}
}

func read(t testing.TB, d *Dataset, withImages bool) *Stored {
	t.Helper()
	s, err := d.Read(t.Context(), testName, withImages)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

// again returns a stored shard as its next pass.
func again(s *Stored) Shard {
	return Shard{ID: testName.ID, Pass: s.Stats.Pass + 1, Layout: s.Layout, Schema: s.Schema, Records: s.Records, Outcome: s.Outcome}
}

func conformsOnRead(t *testing.T, d *Dataset, format string) {
	commit(t, d, testShard(format, 7, "a"))
	before := content(t, d)
	for _, withImages := range []bool{false, true} {
		s := read(t, d, withImages)
		if s.Rows != 7 || s.Layout != testLayout(format) {
			t.Fatalf("read %d rows in %+v", s.Rows, s.Layout)
		}
		for _, row := range []int{0, 1, 4, 3, 2, 2, 6, 5} {
			want := testOutcome(row, "a")
			if !withImages {
				want.Image = nil
			} else if want.Status == Success {
				want.Extension = "jpg"
			}
			if got := must(s.Outcome(row)); !reflect.DeepEqual(got, want) {
				t.Errorf("row %d is %+v, want %+v", row, got, want)
			}
		}
		if _, err := s.Outcome(7); err == nil {
			t.Error("a row past the end has an outcome")
		}
	}
	if stats := commit(t, d, again(read(t, d, true))); stats.Pass != 2 {
		t.Errorf("pass is %d", stats.Pass)
	}
	wantSame(t, content(t, d), before)
}

// swapped wins row 1 and loses row 2 of testOutcome.
func swapped(outcome func(int) (Outcome, error)) func(int) (Outcome, error) {
	return func(row int) (Outcome, error) {
		switch row {
		case 1:
			return testOutcome(10, "late"), nil
		case 2:
			return testOutcome(1, ""), nil
		}
		return outcome(row)
	}
}

func conformsOnRetry(t *testing.T, d *Dataset, format string) {
	first := testShard(format, 5, "a")
	commit(t, d, first)
	second := again(read(t, d, true))
	second.Outcome = swapped(second.Outcome)
	commit(t, d, second)
	wantSound(t, d)

	first.Outcome = swapped(first.Outcome)
	wantSame(t, content(t, d), cleanRun(t, first))
	if got := must(read(t, d, true).Outcome(1)); !bytes.HasPrefix(got.Image, []byte("late")) {
		t.Errorf("row 1 has the picture %q", got.Image)
	}
}

func conformsWithoutSuccesses(t *testing.T, d *Dataset, format string) {
	for pass, rows := range []int{0, 3} {
		shard := testShard(format, rows, "a")
		shard.Pass, shard.Outcome = pass+1, func(int) (Outcome, error) { return testOutcome(1, ""), nil }
		commit(t, d, shard)
		wantSound(t, d)
		if s := read(t, d, true); s.Rows != rows {
			t.Errorf("read %d rows of %d", s.Rows, rows)
		}
	}
	check(t, d.Clear(t.Context()))
	wantSame(t, snapshot(t, d, ""), nil)
}

// conformsOnClear clears among strangers, with a second pass half published.
func conformsOnClear(t *testing.T, d *Dataset, format string) {
	want := strangers(t)
	if shardfile.FormatOf(format).Suffix != shardfile.TarSuffix {
		want["00002.tar"] = want["00007.tar"]
	}
	for name, data := range want {
		putFile(t, d, name, data)
	}
	commit(t, d, testShard(format, 5, "a"))
	crashAtPublish(t, d, passOf(format, 2, "b"))
	putFile(t, d, "_job/config.json", "{}")
	check(t, d.Clear(t.Context()))
	wantSame(t, snapshot(t, d, ""), want)
	if uploads := must(d.bulk.Uploads(t.Context(), "00002.parquet")); len(uploads) > 0 {
		t.Errorf("uploads are left: %v", uploads)
	}
}

// conformsOnDamage flips a bit of a picture, and then cuts it off and spoils the stats.
func conformsOnDamage(t *testing.T, d *Dataset, format string) {
	v := newVictim(t, d, format, current, 3, 100)
	want := content(t, d)
	name, bit := v.holder(2)
	flip := blow{name: flipped(v.files[name], bit+100)}
	v.strike(t, flip)
	if verdict := must(d.Verify(t.Context(), testName)); len(verdict.Problems) != 1 || verdict.DataMissing {
		t.Errorf("after a flip, the verdict is %+v", verdict)
	}
	if _, err := d.Read(t.Context(), testName, true); !errors.Is(err, ErrDamaged) {
		t.Errorf("after a flip, reading gave %v", err)
	}
	if got := v.assess(t, v.salvage(t, false), flip); got != (toll{sound: len(v.pictures)}) {
		t.Errorf("after a flip, salvage gave %+v", got)
	}
	v.strike(t, blow{name: v.files[name][:bit/8+1], victimStats: "{"})
	v.repair(t, v.salvage(t, true), true)
	wantSame(t, content(t, d), want)
}
