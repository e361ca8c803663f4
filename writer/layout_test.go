package writer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestGivenKeys(t *testing.T) {
	long := strings.Repeat("k", 150)
	var rows [][]string
	for _, key := range []string{"../up.jpg", "grüße", long, "", "twin", "twin"} {
		rows = append(rows, []string{"u", key})
	}
	for _, format := range realFormats {
		d, shard := onDisk(t), shardOf(format, texts([]string{"url", "key"}, rows...), "a")
		shard.Outcome = func(int) (Outcome, error) { return testOutcome(0, "a"), nil }
		if stats := commit(t, d, shard); stats.KeyClashes != 1 {
			t.Errorf("%s: %d clashes", format, stats.KeyClashes)
		}
		commit(t, d, again(read(t, d, true)))
		wantSame(t, content(t, d), cleanRun(t, shard))
		if format == webdatasetFormat {
			got := testenv.Python(t, `
import sys, webdataset
print(*(s["__key__"] for s in webdataset.WebDataset(sys.argv[1], shardshuffle=False) if s["jpg"]))`, d.store.Location("00002.tar"))
			if want := "_up_jpg grüße " + long + " 000020003 twin twin-000020005\n"; got != want {
				t.Errorf("keys are %q", got)
			}
		}
		check(t, d.Clear(t.Context()))
		wantSame(t, snapshot(t, d, ""), nil)
	}
}

func TestFailedRowsKeepTheirExpectedHash(t *testing.T) {
	d := onDisk(t)
	shard := shardOf(webdatasetFormat, texts([]string{"md5", "url"}, []string{"AA", "u"}, []string{"bb", "u"}), "a")
	shard.Layout.Hash = "md5"
	shard.Outcome = func(row int) (Outcome, error) {
		return []Outcome{{Status: Success, Hash: "aa"}, {Status: FailedToDownload, Error: "hash mismatch", Hash: "cc"}}[row], nil
	}
	commit(t, d, shard)
	s := read(t, d, true)
	for record, err := range s.Records {
		check(t, err)
		if got := fmt.Sprint(record.ColumnName(0), record.Columns()); got != `md5[["aa" "bb"] ["u" "u"] ["000020000" "000020001"]]` {
			t.Errorf("the rows are %s", got)
		}
	}
	if places := s.file.schema.FieldIndices("md5"); !slices.Equal(places, []int{0}) {
		t.Errorf("the hash is in columns %v", places)
	}
	commit(t, d, again(s))
	wantSame(t, content(t, d), cleanRun(t, shard))
}

func TestExtensions(t *testing.T) {
	for _, format := range []string{webdatasetFormat, filesFormat} {
		d, shard := onDisk(t), shardOf(format, texts([]string{"url"}, []string{"u"}, []string{"u"}, []string{"u"}), "a")
		shard.Layout.EncodeFormat, shard.Layout.KeepExtension = "webp", true
		shard.Outcome = func(row int) (Outcome, error) {
			return Outcome{Status: Success, Extension: []string{"gif", "", "json"}[row]}, nil
		}
		commit(t, d, shard)
		s := read(t, d, true)
		for row, want := range []string{"gif", "webp", "webp"} {
			if got := must(s.Outcome(row)).Extension; got != want {
				t.Errorf("%s: row %d has the extension %q, want %q", format, row, got, want)
			}
		}
	}
}

// With --disable_all_reencoding, an empty reply is a success.
func TestEmptyPictureIsNotNull(t *testing.T) {
	for _, format := range realFormats {
		d, shard := onDisk(t), testShard(format, 2, "a")
		shard.Outcome = func(int) (Outcome, error) { return Outcome{Status: Success}, nil }
		commit(t, d, shard)
		wantSound(t, d)
	}
}

func TestRowGroupsDoNotFollowBatches(t *testing.T) {
	shard := testShard(parquetFormat, groupRows+300, "a")
	large := make([]byte, groupBytes)
	shard.Outcome = func(row int) (Outcome, error) {
		o := testOutcome(row, "a")
		if row == 10 {
			o.Image = large
		}
		return o, nil
	}
	d := onDisk(t)
	commit(t, d, shard)
	s, before := read(t, d, true), content(t, d)
	if want := []int{11, groupRows + 11, groupRows + 300}; !slices.Equal(s.file.starts[1:], want) {
		t.Errorf("row groups end at %v, want %v", s.file.starts[1:], want)
	}
	commit(t, d, again(s))
	wantSame(t, content(t, d), before)
}

func TestBadShardsAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(*Shard){
		"not one of dummy, files, imagefolder": func(s *Shard) { s.Layout.Format = "zip" },
		"--encode_format":                      func(s *Shard) { s.Layout.EncodeFormat = "../x" },
		"a pass from 1":                        func(s *Shard) { s.Pass = 0 },
		"more rows than":                       func(s *Shard) { s.Layout.RowsPerShard = 2 },
		"has no status":                        func(s *Shard) { s.Outcome = func(int) (Outcome, error) { return Outcome{}, nil } },
		"spool is torn": func(s *Shard) {
			s.Outcome = func(int) (Outcome, error) { return Outcome{}, errors.New("spool is torn") }
		},
		"columns differ":            func(s *Shard) { s.Schema = texts([]string{"url"}).Schema() },
		`two columns named "width"`: func(s *Shard) { s.Schema = texts([]string{"width", "url"}).Schema() },
	} {
		d, shard := onDisk(t), testShard(webdatasetFormat, 3, "a")
		spoil(&shard)
		if _, err := d.Commit(t.Context(), shard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		wantSame(t, snapshot(t, d, ""), nil)
	}
}

func TestLookingCreatesNothing(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "absent")
	d := must(Open(t.Context(), folder, ""))
	check(t, d.RecoverAll(t.Context()))
	check(t, d.Clear(t.Context()))
	check(t, d.AllStats(t.Context(), func(ShardName, Stats, error) { t.Error("a shard is done") }))
	if _, err := d.Read(t.Context(), testName, false); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading gave %v", err)
	}
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder: %v", err)
	}
}

func putFile(t testing.TB, d *Dataset, name, data string) {
	t.Helper()
	check(t, d.store.Put(t.Context(), name, []byte(data), 0))
}

func TestAllStats(t *testing.T) {
	d := onDisk(t)
	for id := range 200 {
		putFile(t, d, fileName(ShardName{ID: id, Digits: 2}, statsSuffix), fmt.Sprintf(`{"count": %d, "status_dict": {}}`, id))
	}
	putFile(t, d, "07_stats.json", `{"count": 7, "sta`)
	putFile(t, d, "08_stats.json", `{"format_version": 3}`)
	for _, name := range []string{"notes.json", "x01_stats.json", "_stats.json", "300_stats.json/inside"} {
		putFile(t, d, name, "{}")
	}
	rows, failures := 0, map[int]error{}
	check(t, d.AllStats(t.Context(), func(name ShardName, stats Stats, err error) {
		rows += stats.Count * stats.Pass
		if err != nil {
			failures[name.ID] = err
		}
	}))
	if rows != 199*100-15 || len(failures) != 2 || !errors.Is(failures[7], ErrDamaged) || !strings.Contains(fmt.Sprint(failures[8]), "format version 3") {
		t.Errorf("counted %d rows, with failures %v", rows, failures)
	}
}
