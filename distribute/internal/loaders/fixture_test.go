package loaders

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A fixture is a dataset that a test makes shard by shard.
type fixture struct {
	*testing.T
	dataset *writer.Dataset
	store   storage.Store
	layout  shardfile.Layout
}

func newFixture(t *testing.T, location, endpoint, format string) *fixture {
	f := &fixture{T: t, layout: shardfile.Layout{Format: format, EncodeFormat: "jpg", ShardDigits: 5, RowsPerShard: 100, Hash: "md5", EXIF: true}}
	var err error
	f.dataset, err = writer.Open(t.Context(), location, endpoint)
	f.check(err)
	f.store, err = storage.Open(t.Context(), location, storage.Options{S3Endpoint: endpoint})
	f.check(err)
	return f
}

func onDisk(t *testing.T, format string) *fixture {
	return newFixture(t, filepath.Join(t.TempDir(), "set"), "", format)
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// record makes rows from JSON objects.
func (f *fixture) record(rows string, columns ...arrow.Field) arrow.Record {
	f.Helper()
	columns = append(columns, column("url", text), column("key", text))
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(columns, nil), strings.NewReader(rows))
	f.check(err)
	return record
}

func column(name string, kind arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: kind, Nullable: true}
}

// commit writes a shard whose first rows succeed, with pictures that are 10 wide for each pass.
func (f *fixture) commit(id, pass, successes int, record arrow.Record) {
	f.Helper()
	_, err := f.dataset.Commit(f.Context(), writer.Shard{
		ID: id, Pass: pass, Layout: f.layout, Schema: record.Schema(),
		Records: func(yield func(arrow.Record, error) bool) { yield(record, nil) },
		Outcome: func(row int) (writer.Outcome, error) {
			if row >= successes {
				return writer.Outcome{Status: writer.FailedToDownload, Error: "timed out"}, nil
			}
			return writer.Outcome{Status: writer.Success, Image: testpic.JPEG(1, 10*pass, 8), Extension: []string{"jpg", "png"}[row%2]}, nil
		},
	})
	f.check(err)
}

func (f *fixture) plain(id, pass, successes int) {
	f.Helper()
	f.commit(id, pass, successes, f.record(`[{"key": "train", "caption": "a"}, {"key": "test", "caption": "b"}, {}]`, column("caption", text)))
}

func (f *fixture) keeper() *Keeper { return NewKeeper(f.dataset, job.New(f.store)) }

func (f *fixture) update(index bool) Index {
	f.Helper()
	found, err := f.keeper().Update(f.Context(), index)
	f.check(err)
	return found
}

func (f *fixture) put(name, content string) {
	f.Helper()
	f.check(f.store.Put(f.Context(), name, []byte(content), 0))
}

func (f *fixture) read(name string) string {
	f.Helper()
	found, err := readFile(f.Context(), f.store, name)
	f.check(err)
	return string(found.data)
}

func (f *fixture) remove(name string) {
	f.Helper()
	f.check(os.RemoveAll(f.store.Location(name)))
}
