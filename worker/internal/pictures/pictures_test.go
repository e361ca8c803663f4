package pictures

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/removed"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// failedRow is the row of each shard that has no picture.
const failedRow = 1

// A fixture is an export from two datasets.
type fixture struct {
	*testing.T
	format    string
	locations []string
	output    storage.Store
}

// A ref is a row of a plan. The zero ref lies in no dataset.
type ref struct {
	shard export.Shard
	row   int
}

// picture differs for each row, in size too.
func (r ref) picture() []byte {
	return bytes.Repeat(fmt.Appendf(nil, "<%d %d %d>", r.shard.Dataset, r.shard.Name.ID, r.row), 1+r.row%7)
}

func newFixture(t *testing.T, format string) *fixture {
	f := &fixture{T: t, format: format, locations: []string{t.TempDir(), t.TempDir()}}
	f.output = f.open(t.TempDir())
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) open(location string) storage.Store {
	store, err := storage.Open(f.Context(), location, storage.Options{})
	f.check(err)
	return store
}

// commit writes a shard, and returns its successful rows.
func (f *fixture) commit(dataset, id, pass, rows int) (refs []ref) {
	f.Helper()
	text := arrow.BinaryTypes.String
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{{Name: "url", Type: text, Nullable: true}}, nil))
	b.Field(0).AppendEmptyValues(rows)
	record := b.NewRecord()
	shard := export.Shard{Dataset: dataset, Name: shardfile.Name{ID: id, Digits: 5}}
	into, err := writer.Open(f.Context(), f.locations[dataset], "")
	f.check(err)
	stats, err := into.Commit(f.Context(), writer.Shard{
		ID: id, Pass: pass, Schema: record.Schema(),
		Layout:  shardfile.Layout{Format: f.format, EncodeFormat: "jpg", ShardDigits: 5, RowsPerShard: 10_000},
		Records: func(yield func(arrow.Record, error) bool) { yield(record, nil) },
		Outcome: func(number int) (row.Outcome, error) {
			if number == failedRow {
				return row.Outcome{Status: row.FailedToDownload, Error: "timed out"}, nil
			}
			return row.Outcome{Status: row.Success, Image: ref{shard, number}.picture()}, nil
		},
	})
	f.check(err)
	shard.State = export.StateOf(stats)
	for number := range rows {
		if number != failedRow {
			refs = append(refs, ref{shard, number})
		}
	}
	return refs
}

// list is that of a new worker.
func (f *fixture) list(refs ...ref) *List {
	f.Helper()
	list := Open(f.Context(), f.locations, "", f.output, 2).NewList()
	for _, r := range refs {
		if r == (ref{}) {
			list.Skip()
		} else {
			f.check(list.Add(r.shard.String(), r.row))
		}
	}
	return list
}

// read fails the test if any row gets another picture than its own.
func (f *fixture) read(refs ...ref) error {
	f.Helper()
	reader, err := f.list(refs...).Read(f.Context())
	if err != nil {
		return err
	}
	defer reader.Close()
	for position, r := range refs {
		if r == (ref{}) {
			continue
		}
		got, err := reader.Picture(position)
		if err != nil {
			return err
		}
		if !bytes.Equal(got, r.picture()) {
			f.Fatalf("position %d has %q, want %q", position, got, r.picture())
		}
	}
	return nil
}

func (f *fixture) expectError(err error, want string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		f.Errorf("got %v, want %q", err, want)
	}
}

func (f *fixture) indexes() []string {
	paths, err := filepath.Glob(f.output.Location(export.IndexFolder + "/*.index"))
	f.check(err)
	return paths
}

func (f *fixture) edit(path string, change func([]byte) []byte) {
	data, err := os.ReadFile(path)
	f.check(err)
	f.check(os.WriteFile(path, change(data), 0o666))
}

func shuffled(refs []ref) []ref {
	refs = slices.Clone(refs)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(refs), func(i, j int) { refs[i], refs[j] = refs[j], refs[i] })
	return refs
}

func TestEachRowGetsItsOwnPicture(t *testing.T) {
	for _, format := range []string{"webdataset", "files", "parquet", "tfrecord"} {
		t.Run(format, func(t *testing.T) {
			f := newFixture(t, format)
			refs := slices.Concat(f.commit(0, 0, 1, 9), []ref{{}, {}}, f.commit(0, 1, 1, 5), f.commit(1, 0, 1, 9))
			f.check(f.read(refs...))
			f.check(f.read(shuffled(slices.Concat(refs, refs))...))
		})
	}
}

func TestALongListIsReadInAnyOrder(t *testing.T) {
	f := newFixture(t, "webdataset")
	refs := f.commit(0, 0, 1, 5000)
	f.check(f.read(refs...))
	f.check(f.read(shuffled(refs)...))

	reader, err := f.list(refs...).Read(t.Context())
	f.check(err)
	defer reader.Close()
	for _, position := range []int{4000, 3, 4998, 1500, 1499, 0} { // as after a resume
		if got, err := reader.Picture(position); err != nil || !bytes.Equal(got, refs[position].picture()) {
			t.Errorf("position %d has %q: %v", position, got, err)
		}
	}
}

func TestDamageIsNeverPassedOn(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"changed": func(tar []byte) []byte { return bytes.Replace(tar, []byte("<0 0 3>"), []byte("<0 0 9>"), 1) },
		"cut off": func(tar []byte) []byte { return tar[:bytes.Index(tar, []byte("<0 0 3>"))+2] },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "webdataset")
			refs := f.commit(0, 0, 1, 5)
			f.check(f.read(refs...))
			f.edit(filepath.Join(f.locations[0], "00000.tar"), damage)
			for _, by := range []string{"the index", "the shard's own checksum"} {
				err := f.read(refs...)
				if !errors.Is(err, writer.ErrDamaged) || f.indexes() != nil {
					t.Errorf("by %s: got %v, with the indexes %v", by, err, f.indexes())
				}
				f.expectError(err, "verify")
			}
		})
	}
}

func TestADamagedIndexIsMadeAgain(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"a wrong offset": func(index []byte) []byte { return append([]byte{index[0] + 1}, index[1:]...) },
		"all zeros":      func(index []byte) []byte { return make([]byte, len(index)) },
	} {
		f := newFixture(t, "webdataset")
		refs := f.commit(0, 0, 1, 5)
		f.check(f.read(refs...))
		f.edit(f.indexes()[0], damage)
		if f.read(refs...) == nil {
			t.Errorf("%s went unnoticed", name)
		}
		f.check(f.read(refs...))
	}
}

func TestAShardThatIsNotAsPlannedIsRefused(t *testing.T) {
	for _, isIndexed := range []bool{false, true} {
		f := newFixture(t, "webdataset")
		rewritten, moved := f.commit(0, 0, 1, 5), f.commit(1, 0, 1, 5)
		if isIndexed {
			f.check(f.read(slices.Concat(rewritten, moved)...))
		}
		f.commit(0, 0, 2, 2)
		f.expectError(f.read(rewritten...), "has changed since the export was planned")
		f.expectError(f.list(rewritten...).Check(t.Context()), "has changed since the export was planned")

		f.check(os.Remove(filepath.Join(f.locations[1], "00000.tar")))
		f.expectError(f.read(moved...), "move it back")
	}
}

func TestCheckFindsARemovalThatHasNotRewrittenItsShard(t *testing.T) {
	f := newFixture(t, "webdataset")
	others, refs := f.commit(0, 0, 1, 5), f.commit(1, 0, 1, 5)
	all := f.list(slices.Concat(others, refs)...)
	f.check(all.Check(t.Context()))

	store := f.open(f.locations[1])
	draft := removed.NewDraft(store, shardset.Of(0), false)
	f.check(draft.Mark(t.Context(), 0, removed.Marks{refs[0].row: row.CauseRemovedKey}))
	f.check(draft.Publish(t.Context()))
	f.expectError(all.Check(t.Context()), "still holds a sample that was removed")
	unmarked := f.list(slices.Concat(others, refs[1:])...)
	f.check(unmarked.Check(t.Context()))

	pass := job.NewPass(job.Retry, shardset.Of(0))
	f.check(job.New(store).Save(t.Context(), pass.RunWith(config.Default())))
	f.expectError(unmarked.Check(t.Context()), "has a retry under way")
}

func TestARowOfNoSourceIsRefused(t *testing.T) {
	f := newFixture(t, "webdataset")
	f.expectError(f.list().Add("2-00000-1", 0), "the plan has 2 sources")
	f.expectError(f.list().Add("-1-00000-1", 0), "names no shard")
}
