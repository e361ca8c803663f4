package removal

import (
	"crypto/sha256"
	"fmt"
	"image"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/removed"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/worker/search"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A fixture is a dataset that is searched in this process. No shard is ever rewritten,
// as if each remove were stopped once it has decided.
type fixture struct {
	*testing.T
	Dataset
	layout  shardfile.Layout
	names   map[int][]string // of each shard's rows
	notices []string
}

// A sample is a row. Its name is its key, or KEY.POSITION if rows are grouped. Without a picture it has failed.
type sample struct {
	name    string
	picture []byte
}

func photo(seed uint64) []byte { return testpic.JPEG(seed, 160, 120) }

// smaller is a copy of photo that has other bytes.
func smaller(seed uint64, by float64) []byte {
	return testpic.AsJPEG(testpic.Scaled(testpic.Image(seed, 160, 120), by), 90)
}

func hashOf(picture []byte) string { return fmt.Sprintf("%x", sha256.Sum256(picture)) }

func urlOf(name string) string { return "http://host.test/" + name }

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, names: map[int][]string{}}
	f.layout = shardfile.Layout{Format: "webdataset", EncodeFormat: "jpg", ShardDigits: 5, RowsPerShard: 100, Hash: "sha256"}
	f.Config = config.Default()
	f.Config.OutputFolder, f.Config.ScratchDir, f.Config.KeyCol = t.TempDir(), t.TempDir(), "key"
	store, err := storage.Open(t.Context(), f.Config.OutputFolder, storage.Options{})
	f.check(err)
	f.Shards, err = writer.Open(t.Context(), f.Config.OutputFolder, "")
	f.check(err)
	f.Job, f.Within, f.LogFolder = job.New(store), shardset.From(0), t.TempDir()
	f.Notify = func(format string, args ...any) { f.notices = append(f.notices, fmt.Sprintf(format, args...)) }
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// commit adds the next shard.
func (f *fixture) commit(samples ...sample) {
	f.Helper()
	id := f.Done.Len()
	number, text := arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String
	fields := []arrow.Field{{Name: "url", Type: text, Nullable: true}, {Name: "key", Type: text, Nullable: true}}
	if f.layout.GroupRows {
		fields = append([]arrow.Field{{Name: "position", Type: number, Nullable: true}}, fields...)
	}
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	for _, s := range samples {
		key, position, _ := strings.Cut(s.name, ".")
		cells := map[string]string{"position": position, "url": urlOf(s.name), "key": key}
		for i, field := range fields {
			f.check(b.Field(i).AppendValueFromString(cells[field.Name]))
		}
		f.names[id] = append(f.names[id], s.name)
	}
	record := b.NewRecord()
	_, err := f.Shards.Commit(f.Context(), writer.Shard{
		ID: id, Pass: 1, Layout: f.layout, Schema: record.Schema(),
		Records: func(yield func(arrow.Record, error) bool) { yield(record, nil) },
		Outcome: func(i int) (row.Outcome, error) {
			picture := samples[i].picture
			if picture == nil {
				return row.Outcome{Status: row.FailedToDownload, Error: "timed out"}, nil
			}
			size, _, err := image.DecodeConfig(strings.NewReader(string(picture)))
			return row.Outcome{
				Status: row.Success, Image: picture, Hash: hashOf(picture),
				Width: size.Width, Height: size.Height, OriginalWidth: size.Width, OriginalHeight: size.Height,
			}, err
		},
	})
	f.check(err)
	f.Done.Add(id)
}

func (f *fixture) tar(id int) string {
	return filepath.Join(f.Config.OutputFolder, "0000"+strconv.Itoa(id)+".tar")
}

func (f *fixture) write(path string, content []byte) string {
	f.check(os.WriteFile(path, content, 0o666))
	return path
}

func (f *fixture) read(path string) string {
	f.Helper()
	data, err := os.ReadFile(path)
	f.check(err)
	return string(data)
}

func (f *fixture) list(lines ...string) string {
	return f.write(filepath.Join(f.TempDir(), "list.txt"), []byte(strings.Join(lines, "\n")+"\n"))
}

func (f *fixture) lists(r search.Request) *search.Lists {
	f.Helper()
	lists, err := search.Read(f.Context(), r, f.Config.KeyCol)
	f.check(err)
	if r.SimilarTo != "" {
		f.check(ReadReferences(f.Context(), f.Config, lists, f.Gallery, func(string) {}))
	}
	return lists
}

// search does the workers' part, and returns what decides on their findings.
func (f *fixture) search(r search.Request) func(dry bool) (*Findings, error) {
	f.Helper()
	ctx, lists, d := f.Context(), f.lists(r), f.Dataset
	pass := job.NewPass(job.Search, f.Done).RunWith(f.Config)
	d.Search = f.Job.Of(pass)
	var err error
	pass.Request, err = lists.Save(ctx, d.Search)
	f.check(err)
	f.check(f.Job.Save(ctx, pass))
	searchShard, err := search.NewSearcher(ctx, f.Shards, nil, d.Search, pass, f.record())
	f.check(err)
	for id := range f.Done.All() {
		_, err := searchShard(ctx, writer.ShardName{ID: id, Digits: 5})
		f.check(err)
	}
	return func(dry bool) (*Findings, error) { return Decide(ctx, d, lists, dry) }
}

func (f *fixture) remove(r search.Request) *Findings {
	f.Helper()
	found, err := f.search(r)(r.Preview != "")
	f.check(err)
	return found
}

func (f *fixture) record() *removed.Record {
	record, err := removed.Open(f.Context(), f.Job.Store())
	f.check(err)
	return record
}

// bans are those of a shard that is yet to come.
func (f *fixture) bans() removed.Bans {
	bans, err := f.record().Bans(f.Done.Len(), false)
	f.check(err)
	return bans
}

// causes has those of rows, by their names.
type causes map[string]string

func (f *fixture) expectMarked(want causes) {
	f.Helper()
	got := causes{}
	for id, names := range f.names {
		marks, err := f.record().Marks(f.Context(), id)
		f.check(err)
		for number, cause := range marks {
			got[names[number]] = cause
		}
	}
	if !maps.Equal(got, want) {
		f.Errorf("marked are %q, want %q", got, want)
	}
}

func (f *fixture) expect(what string, got any, want string) {
	f.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		f.Errorf("%s: got %.500s, want %s", what, fmt.Sprint(got), want)
	}
}
