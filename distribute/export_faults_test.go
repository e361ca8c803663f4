package distribute

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/removed"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// flip changes a byte in the middle of some content of a file.
func flip(t *testing.T, name string, content []byte) {
	t.Helper()
	data, err := os.ReadFile(name)
	must(t, err)
	at := bytes.Index(data, content)
	if at < 0 {
		t.Fatalf("%s lacks the content", name)
	}
	data[at+len(content)/2] ^= 1
	must(t, os.WriteFile(name, data, 0o666))
}

func storeOf(t *testing.T, dir string) storage.Store {
	store, err := storage.Open(t.Context(), dir, storage.Options{})
	must(t, err)
	return store
}

func TestExportRefusesBeforeItWrites(t *testing.T) {
	t.Parallel()
	for phrase, spoil := range map[string]func(source string, c *prepare.Config){
		"lacks the data of shard 1":      func(source string, _ *prepare.Config) { must(t, os.Remove(source+"/00001.tar")) },
		"lacks the data of shard 2":      func(source string, _ *prepare.Config) { must(t, os.Remove(source+"/00002.parquet")) },
		"as it lacks shard 2":            func(source string, _ *prepare.Config) { must(t, os.Remove(source+"/00002_stats.json")) },
		"mend it: img2dataset-go verify": func(source string, _ *prepare.Config) { must(t, os.Truncate(source+"/00002_stats.json", 5)) },
		"dummy format":                   func(_ string, c *prepare.Config) { c.URLList = append(c.URLList, plainFixture("dummy").write(t)) },
		"check the source":               func(source string, c *prepare.Config) { c.URLList = []string{source + "/absent"} },
		"name that with --image_col":     func(source string, c *prepare.Config) { c.URLList = []string{source + "/00000.parquet"} },
		"/inside overlaps":               func(source string, c *prepare.Config) { c.OutputFolder = source + "/inside" },
		"cannot blur":                    func(_ string, c *prepare.Config) { c.BBoxCol = "boxes" },
		"with the remove command":        func(_ string, c *prepare.Config) { c.BlockHashes = "banned.txt" },
		`no column "absent"`:             func(_ string, c *prepare.Config) { c.Where = "absent > 1" },
		"which export always writes":     func(_ string, c *prepare.Config) { c.SaveAdditionalColumns = []string{"n as source_key"} },
		"a retry under way": func(source string, c *prepare.Config) {
			must(t, job.New(storeOf(t, source)).Save(t.Context(), job.NewPass(job.Retry, shardset.Of(0)).RunWith(*c)))
		},
	} {
		source := plainFixture("webdataset").write(t)
		config := exportOf(t, source)
		spoil(source, &config)
		_, err := Export(t.Context(), config, Options{})
		wantError(t, err, phrase)
		if _, err := os.Stat(config.OutputFolder); err == nil {
			t.Errorf("%s: the output was made", phrase)
		}
	}
}

func TestExportCopiesNoDamage(t *testing.T) {
	f := plainFixture("webdataset")
	for name, c := range map[string]struct {
		file    string
		content []byte
		indexed bool
	}{
		"picture":            {"00002.tar", f.outcome(28).Image, false},
		"picture once known": {"00002.tar", f.outcome(28).Image, true},
		"metadata":           {"00002.parquet", []byte("caption 20"), false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := f.write(t)
			config := exportOf(t, source)
			if c.indexed {
				_, err := Export(t.Context(), config, Options{Range: "2"})
				must(t, err)
			}
			flip(t, filepath.Join(source, c.file), c.content)
			_, err := Export(t.Context(), config, Options{})
			wantError(t, err, c.file+" is damaged", "verify "+source+" --repair")
			if _, err := os.Stat(config.OutputFolder + "/00003_stats.json"); err == nil {
				t.Error("the shard was committed")
			}
			f.commit(t, source, 2, 2) // as a repair does
			wantRows(t, exported(t, config), successes()...)
		})
	}
}

// The worker has its plan and its index from before the change, as if it were in the middle of the shard.
func TestExportNoticesASourceThatChanges(t *testing.T) {
	for phrase, change := range map[string]func(t *testing.T, source string){
		"has changed since the export was planned": func(t *testing.T, source string) {
			f := plainFixture("webdataset")
			f.change = func(n int, o *writer.Outcome) {
				if n == 28 { // the last, so the others stay where they were
					*o = row.Removed(*o, row.CauseRemovedKey)
				}
			}
			f.commit(t, source, 2, 2)
		},
		"still holds a sample that was removed": func(t *testing.T, source string) {
			draft := removed.NewDraft(storeOf(t, source), shardset.Span(0, 3), false)
			must(t, draft.Mark(t.Context(), 2, removed.Marks{1: row.CauseRemovedKey}))
			must(t, draft.Publish(t.Context()))
		},
		"move it back": func(t *testing.T, source string) { must(t, os.Remove(source+"/00002.tar")) },
	} {
		t.Run(phrase, func(t *testing.T) {
			t.Parallel()
			source := plainFixture("webdataset").write(t)
			config := exportOf(t, source)
			_, err := Export(t.Context(), config, Options{Range: "3"})
			must(t, err)
			list, err := openSources(t.Context(), config, nil, nil, Options{})
			must(t, err)
			location := filepath.Join(config.OutputFolder, job.PlanFolder(0))
			plan, err := prepare.Create(t.Context(), location, list, 0)
			must(t, err)
			must(t, plan.Write(t.Context(), list, prepare.Hooks{}))

			change(t, source)
			_, err = worker.Run(t.Context(), worker.Options{Plan: location, Range: "2"})
			wantError(t, err, phrase)
			if _, err := os.Stat(config.OutputFolder + "/00002_stats.json"); err == nil {
				t.Error("the shard was committed")
			}
		})
	}
}

func TestAnExportGetsItsLostPicturesOnlyFromUnchangedSources(t *testing.T) {
	t.Parallel()
	f := plainFixture("webdataset")
	source := f.write(t)
	config := exportOf(t, source)
	config.Shuffle = true
	want, dir := exported(t, config), config.OutputFolder
	repair := func() error {
		config, err := SavedConfig(t.Context(), dir, "")
		must(t, err)
		found, err := Verify(t.Context(), config, Options{})
		must(t, err)
		return Repair(t.Context(), config, found, Options{})
	}
	must(t, os.Truncate(dir+"/00000.tar", 1000))
	must(t, os.Truncate(dir+"/00002.parquet", 100))
	must(t, repair())
	if got := readBack(t, dir); !reflect.DeepEqual(got, want) {
		t.Errorf("the repair gave the rows %v, or other pictures", numbersOf(got))
	}

	retry := func() error {
		config, err := SavedConfig(t.Context(), dir, "")
		must(t, err)
		_, err = Retry(t.Context(), config, nil, Options{})
		return err
	}
	must(t, os.Remove(dir+"/00001.tar"))
	must(t, os.Rename(source, source+"2"))
	must(t, repair()) // its lost rows have failed, for now
	wantError(t, retry(), "cannot be used", "their new place")
	config.URLList = []string{source + "2"}
	_, err := Export(t.Context(), config, Options{})
	must(t, err)
	must(t, retry())
	if got := readBack(t, dir); !reflect.DeepEqual(got, want) {
		t.Errorf("the retry gave the rows %v, or other pictures", numbersOf(got))
	}

	must(t, os.Remove(dir+"/00001.tar"))
	f.change = func(_ int, o *writer.Outcome) { o.EXIF = "{}" }
	f.commit(t, source+"2", 0, 2)
	must(t, repair())
	wantError(t, retry(), "have changed", "--incremental_mode overwrite")
	_, err = Export(t.Context(), config, Options{})
	wantError(t, err, "have changed since the export began", "--incremental_mode overwrite")
}
