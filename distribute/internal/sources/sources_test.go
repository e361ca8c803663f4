package sources

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

func TestEachSuccessLeadsToItsOwnShardAndRow(t *testing.T) {
	f := newFixture(t)
	f.plain("a", 0, 41, 0, 42)
	f.plain("a", 1, 0)
	f.plain("a", 2, 0, 43)
	f.plain("b", 0, 41)
	table := f.open("a", "b")
	f.expectRows(table, "export:key export:dataset export:row width", "0-k41 0 0 41", "0-k42 0 2 42", "0-k43 0 1 43", "1-k41 1 0 41")
	for i, shard := range f.read(table, "export:shard") {
		f.expect("shard", shard, []string{"0-00000-", "0-00000-", "0-00002-", "1-00000-"}[i])
	}
	f.expect("totals", []any{table.Rows, table.Datasets, table.Export.Origin.Unknown}, "[4 2 "+manifest.Unrecorded.Unknown)
}

func TestRowsKeepTheirNumbersOverManyBatches(t *testing.T) {
	const rows = 9000
	f := newFixture(t)
	widths := make([]int, rows)
	widths[5], widths[rows-1] = 41, 42
	f.layout.RowsPerShard = rows
	f.commit("a", 0, f.record("url", "["+strings.Repeat("{},", rows-1)+"{}]"), widths...)
	f.expectRows(f.open("a"), "export:row width", "5 41", "8999 42")
}

func TestColumnsOfDifferentSourcesAreNeverMixedUp(t *testing.T) {
	f := newFixture(t)
	f.layout.Hash = "md5"
	f.commit("a", 0, f.record("score:int sha256 caption url", `[{"score": 1, "sha256": "listed", "caption": "cat"}]`), 41)
	f.layout.Hash, f.layout.EncodeFormat = "sha256", "png"
	f.commit("b", 0, f.record("score:float url", `[{"score": 0.5}]`), 42)
	table, c, err := f.tryOpen("a", "b")
	f.check(err)
	f.expectRows(table, "score caption list_sha256 sha256 md5", "1 cat listed - md5-41", "0.5 - - sha256-42 -")
	f.expect("free columns", table.Free, "[score list_sha256 caption]")
	f.expect("type of score", table.Schema.Field(table.Schema.FieldIndices("score")[0]).Type, "float64")
	f.expect("options", []any{c.ComputeHash, c.CaptionCol, c.KeepExtension, table.Export.StageColumns}, "[md5 caption true sha256:string]")
}

func TestFiltersJudgeOriginalSizesAndKeepBrokenFiles(t *testing.T) {
	f := newFixture(t)
	f.plain("a", 0, 10, 30, 200)
	f.write("folder/broken.jpg", "no picture", "folder/narrow.jpg", photo(30), "folder/wide.jpg", photo(50))
	f.config.MinImageSize, f.config.MaxAspectRatio = 35, 3
	table := f.open("a", "folder")
	for range 2 {
		f.expectRows(table, "key original_width", "k30 60", "broken -", "wide 50")
		f.expect("dropped", table.Dropped(), "[{min_image_size 2} {max_aspect_ratio 1}]")
	}
}

func TestAChangedSourceIsNoticed(t *testing.T) {
	f := newFixture(t)
	f.plain("a", 0, 41, 42)
	f.write("folder/x.jpg", photo(41), "folder/x.txt", "cat")
	dataset, folder := f.open("a"), f.open("folder")
	if f.open("a").Fingerprint != dataset.Fingerprint || f.open("folder").Fingerprint != folder.Fingerprint {
		t.Error("the same source has another fingerprint")
	}
	f.plain("a", 0, 41, 0)
	f.write("folder/x.txt", "dog")
	if f.open("a").Fingerprint == dataset.Fingerprint || f.open("folder").Fingerprint == folder.Fingerprint {
		t.Error("a changed source has the same fingerprint")
	}
	_, err := f.tryRead(dataset, "key")
	f.expect("reading", err, "has changed since the export was planned")
}

func TestCaptionsAndMetadataStayWithTheirPictures(t *testing.T) {
	f := newFixture(t)
	f.write(
		"set/cats/1.jpg", photo(41), "set/cats/1.txt", "one", "set/cats/10.jpg", photo(42), "set/cats/10.jpg.txt", "ten",
		"set/cats/2.jpg", photo(43), "set/cats/2.json", `{"score": 2, "key": "theirs"}`, "set/cats/.hidden.jpg", photo(44),
		"set/dogs/1.jpg", photo(45), "set/dogs/metadata.csv", "file_name,score\nlost.jpg,7\n1.jpg,5\n", "set/notes.pdf", "",
	)
	table := f.open("set")
	f.expectRows(table, "key folder caption score other_key width",
		"cats/1 cats one - - 41", "cats/10 cats ten - - 42", "cats/2 cats - 2 theirs 43", "dogs/1 dogs - 5 - 45")
	f.expect("notices", f.notices, ".pdf files (1), rows of metadata that name none of its pictures (1)")
	f.expect("fingerprint, which stopped exports have on record", table.Fingerprint, "bbbaf6750fa82ff0")
}

func TestNeighbouringSamplesOfATarStayApart(t *testing.T) {
	f := newFixture(t)
	f.write("0.tar", f.tarOf("a.2.jpg", photo(42), "a.0.jpg", photo(41), "a.txt", "two", "b.jpg", photo(43), "b.jpg", photo(44)))
	f.write("1.tar", f.tarOf("b.0.jpg", photo(45), "c.txt", "no picture"))
	f.write("2.tar", f.tarOf("b.1.jpg", photo(46)))
	table, c, err := f.tryOpen("0.tar", "1.tar", "2.tar")
	f.check(err)
	f.expectRows(table, "export:key export:sample export:position export:positions caption width",
		"a 1 0 3 two 41", "a 1 2 3 two 42", "b 2 0 1 - 43", "b 3 0 1 - 44", "b 4 0 1 - 45", "b 5 1 2 - 46")
	f.expect("grouping", []any{c.GroupRows, table.Datasets, table.Own[0]}, "[true 1 member]")
}

func (f *fixture) parquetOf(record arrow.Record) string {
	var out bytes.Buffer
	table := array.NewTableFromRecords(record.Schema(), []arrow.Record{record})
	f.check(pqarrow.WriteTable(table, &out, 1, nil, pqarrow.DefaultWriterProps()))
	return out.String()
}

func inBase64(width int) string { return base64.StdEncoding.EncodeToString([]byte(photo(width))) }

func TestRowsOfTablesKeepTheirCells(t *testing.T) {
	f := newFixture(t)
	f.config.ImageCol = "image"
	first := fmt.Sprintf(`{"image": %q, "label": 7, "key": "own"}`, inBase64(41))
	second, third := fmt.Sprintf(`{"image": %q, "label": 8}`, inBase64(42)), fmt.Sprintf(`{"image": %q}`, inBase64(43))
	f.write(
		"typed/0.parquet", f.parquetOf(f.record("label:int image:bytes key", "["+first+","+second+"]")),
		"typed/1.parquet", f.parquetOf(f.record("image:bytes", "["+third+"]")),
		"text/0.jsonl", first+"\n"+second+"\n", "text/1.jsonl", third+"\n",
	)
	for _, name := range []string{"typed", "text"} {
		f.expectRows(f.open(name), "key label width", "own 7 41", "000000001 8 42", "000000002 - 43")
	}
}

func TestRowsAreChosenByWhatTheirPicturesShow(t *testing.T) {
	f := newFixture(t)
	f.plain("a", 0, 200, 0, 300)
	f.write("folder/copy.jpg", photo(300), "folder/other.jpg", photo(250))
	f.config.PerceptualHash = []string{"phash"}
	table := f.open("a", "folder")
	f.read(table, "key")
	f.expect("notices while nothing is decoded", len(f.notices), "0")
	for _, name := range []string{"phash", "export:similar"} {
		got := f.read(table, name)
		if len(got) != 4 || got[1] != got[2] || got[0] == got[1] || got[0] == got[3] {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestWhatWouldLoseOrMislabelPicturesIsRefused(t *testing.T) {
	for want, arrange := range map[string]func(f *fixture) []string{
		"lacks the data of shard 0": func(f *fixture) []string {
			f.check(os.Remove(f.path("a/00000.tar")))
			return []string{"a"}
		},
		"is unfinished, as it lacks shard 1": func(f *fixture) []string {
			f.write("a/00001.tar", "")
			return []string{"a"}
		},
		"has the dummy format": func(f *fixture) []string {
			f.layout.Format = "dummy"
			f.plain("b", 0, 41)
			return []string{"a", "b"}
		},
		"no picture to export": func(f *fixture) []string {
			f.plain("b", 0, 0)
			return []string{"b"}
		},
		"some are plain": func(f *fixture) []string {
			f.write("0.tar", f.tarOf("a.0.jpg", photo(41), "a.1.jpg", photo(42)))
			return []string{"a", "0.tar"}
		},
		"cannot join the samples": func(f *fixture) []string {
			f.config.GroupRows = true
			return []string{"a"}
		},
		"saves all under one name": func(f *fixture) []string {
			f.config.OutputFormat = "parquet"
			f.write("b/1.jpg", photo(41), "b/2.png", string(testpic.PNG(1, 8, 8)))
			return []string{"b"}
		},
		"does not record how its pictures were turned": func(f *fixture) []string {
			f.config.SaveGeometry = true
			return []string{"a"}
		},
		"every source is a dataset": func(f *fixture) []string {
			f.config.ImageCol = "image"
			return []string{"a"}
		},
		"cannot compare samples of several pictures": func(f *fixture) []string {
			f.config.SplitBy = config.SplitBySimilar
			f.write("0.tar", f.tarOf("a.0.jpg", photo(41), "a.1.jpg", photo(42)))
			return []string{"0.tar"}
		},
		"the tar is cut off": func(f *fixture) []string {
			f.write("0.tar", strings.TrimSuffix(f.tarOf("a.jpg", photo(41)), string(make([]byte, 1024))))
			return []string{"0.tar"}
		},
		"holds both pictures": func(f *fixture) []string {
			f.write("b/0.tar", f.tarOf("a.jpg", photo(41)), "b/1.jpg", photo(41))
			return []string{"b"}
		},
		"overlaps the source": func(f *fixture) []string {
			f.write("1.jpg", photo(41))
			return []string{"*"}
		},
	} {
		f := newFixture(t)
		f.plain("a", 0, 41)
		_, _, err := f.tryOpen(arrange(f)...)
		f.expect("error", err, want)
	}
}

func TestEachPictureOfEachKindIsVisitedOnce(t *testing.T) {
	f := newFixture(t)
	f.plain("a", 0, 41, 0, 42)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(f.tarOf("p.jpg", photo(44), "p.txt", "cat", "q.jpg", photo(45))))
	f.check(err)
	f.check(w.Close())
	f.write("folder/x.jpg", photo(43), "0.tgz", packed.String())
	pictures, err := OpenPictures(t.Context(), f.configFor("a", "folder", "0.tgz"), f.notify)
	f.check(err)
	defer pictures.Close()
	var mu sync.Mutex
	got := map[string]string{}
	f.check(pictures.Each(t.Context(), func(p Picture) error {
		mu.Lock()
		defer mu.Unlock()
		got[fmt.Sprintf("%s %s %d", filepath.Base(p.File), p.Key, p.Original.X)] += string(p.Bytes)
		return nil
	}))
	want := map[string]string{"a k41 82": photo(41), "a k42 84": photo(42), "x.jpg  0": photo(43), "0.tgz p 0": photo(44), "0.tgz q 0": photo(45)}
	if !maps.Equal(got, want) || pictures.Count() != 5 {
		t.Errorf("got %.20q, of %d", got, pictures.Count())
	}
}

func TestRowsThatAnExportHasAlreadyAreFound(t *testing.T) {
	f := newFixture(t)
	f.plain("a", 0, 41, 42, 43)
	f.commit("out", 0, f.record("source_key url key", `[
		{"source_key": "k41", "url": "http://a.test/41", "key": "k41"},
		{"source_key": "k42", "url": "http://other.test/42", "key": "k42"}]`), 41, 42)
	list := func() *prepare.List {
		table, c, err := f.tryOpen("a")
		f.check(err)
		list, err := prepare.OpenList(t.Context(), c, prepare.OpenOptions{Datasets: table})
		f.check(err)
		t.Cleanup(func() { f.check(list.Close()) })
		return list
	}
	got, err := FindOverlap(t.Context(), list(), f.dataset("out"), shardset.Of(0), 5)
	if want := (Overlap{Rows: 3, Repeated: 1, KeysTaken: 2}); got != want || err != nil {
		t.Errorf("got %+v, want %+v: %v", got, want, err)
	}
	first := writer.ShardName{Digits: 5}
	if !Began(t.Context(), list(), f.dataset("a"), first) || Began(t.Context(), list(), f.dataset("out"), first) {
		t.Error("the wrong dataset began with the list")
	}
}

func TestLinksIntoAFolderAreFound(t *testing.T) {
	f := newFixture(t)
	f.write("out/x", "", "other/x", "", "a/00001/1.jpg", "")
	f.check(os.Symlink(f.path("out/x"), f.path("a/notes")))
	f.check(os.Symlink(f.path("other/x"), f.path("a/00000.tar")))
	if link := LinkInto(f.path("out"), f.path("a")); link != "" {
		t.Errorf("found %s", link)
	}
	f.check(os.Symlink(f.path("out/x"), f.path("a/00001/2.jpg")))
	f.expect("link", LinkInto(f.path("out"), f.path("a")), "00001/2.jpg")
}
