package distribute

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/color"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

func TestAnExportAddsHashesAndMeasuresToKeptBytes(t *testing.T) {
	f := plainFixture("webdataset")
	config := exportOf(t, f.write(t))
	config.PerceptualHash, config.Measure = []string{"phash"}, []string{"contrast"}
	rows := exported(t, config)
	wantRows(t, rows, successes()...)
	var contrasts []float64
	for _, saved := range rows {
		was := f.outcome(saved.n)
		hash, _ := saved.Columns["phash"].(string)
		if !bytes.Equal(saved.Image, was.Image) || saved.Width != was.Width || saved.Hash != was.Hash || len(hash) != 16 {
			t.Fatalf("row %d has become %+v", saved.n, saved.Outcome)
		}
		contrasts = append(contrasts, saved.Columns["contrast"].(float64))
	}

	// The rows are chosen by what is then saved, though the source has no such column.
	config.OutputFolder += "-best"
	config.Top, config.By = "5", "contrast"
	config.DisableAllReencoding, config.ResizeMode, config.ImageSize = false, "center_crop", 8
	var best []float64
	for _, saved := range exported(t, config) {
		best = append(best, saved.Columns["contrast"].(float64))
	}
	slices.Sort(contrasts)
	if slices.Sort(best); !slices.Equal(best, contrasts[len(contrasts)-5:]) {
		t.Errorf("the best have %v, of %v", best, contrasts)
	}
}

func TestALatePDQHashVouchesOnlyForAWholePicture(t *testing.T) {
	marked := testpic.Image(1, 600, 400)
	testpic.Write(marked, image.Pt(20, 20), 120, color.Black, "wanted", "by a list")
	folder := writeFiles(t, "a.jpg", string(testpic.AsJPEG(marked, 90)), "b.jpg", string(testpic.JPEG(2, 600, 400)))
	originals := exportOf(t, folder)
	originals.PerceptualHash = []string{"pdq"}
	list := writeFiles(t, "banned.txt", fmt.Sprint("pdq ", exported(t, originals)[0].Columns["pdq"])) + "/banned.txt"
	for mode, isWhole := range map[string]bool{"border": true, "center_crop": false} {
		resized := exportOf(t, folder)
		resized.DisableAllReencoding, resized.ResizeMode = false, mode
		exported(t, resized)
		hashed := exportOf(t, resized.OutputFolder)
		hashed.PerceptualHash = []string{"pdq"}
		columns := exported(t, hashed)[0].Columns
		removed, err := Remove(t.Context(), hashed, Removal{Hashes: list}, Options{})
		must(t, err)
		isClean := removed.Samples == 1 && len(removed.Unchecked) == 0
		if columns["pdq"] == nil || (columns["pdq_quality"] != nil) != isWhole || isClean != isWhole || len(removed.Unchecked)+int(removed.Samples) == 0 {
			t.Errorf("after %s the columns are %v, and remove gives %+v", mode, columns, removed)
		}
	}
}

func TestGeometryGoesOnThroughExports(t *testing.T) {
	resized := func(source, mode string, size int) prepare.Config {
		config := exportOf(t, source)
		config.DisableAllReencoding, config.ResizeMode, config.ImageSize, config.BucketStep = false, mode, size, 16
		return config
	}
	for _, format := range []string{"webdataset", "parquet", "tfrecord"} {
		first := resized(writeFiles(t, "a.jpg", string(testpic.JPEG(1, 200, 100))), "bucket", 48)
		first.SaveGeometry, first.OutputFormat = true, format
		want := map[string]any{"bucket": "64x32", "transform": []float64{0.32, 0, 0, 0, 0.32, 0}}
		if got := exported(t, first)[0].Columns; !reflect.DeepEqual(got, want) {
			t.Fatalf("%s has %v, want %v", format, got, want)
		}
		if got := exported(t, exportOf(t, first.OutputFolder))[0].Columns; !reflect.DeepEqual(got, want) {
			t.Errorf("a copy of %s has %v", format, got)
		}
		want = map[string]any{"transform": []float64{0.16, 0, 0, 0, 0.16, 8}}
		if got := exported(t, resized(first.OutputFolder, "border", 32))[0].Columns; !reflect.DeepEqual(got, want) {
			t.Errorf("resized from %s it has %v, want %v", format, got, want)
		}
	}
	kept := exportOf(t, writeFiles(t, "a.jpg", string(testpic.JPEG(1, 200, 100))))
	exported(t, kept)
	late := resized(kept.OutputFolder, "border", 100)
	late.SaveGeometry = true
	if got := exported(t, late)[0].Columns["transform"]; !reflect.DeepEqual(got, []float64{0.5, 0, 0, 0, 0.5, 25}) {
		t.Errorf("from the original's bytes it is %v", got)
	}
	unknown := resized(plainFixture("webdataset").write(t), "bucket", 16)
	unknown.SaveGeometry = true
	_, err := Export(t.Context(), unknown, Options{})
	wantError(t, err, "does not record how its pictures were turned")
}

func splitExport(t *testing.T, sources ...string) prepare.Config {
	config := exportOf(t, sources...)
	config.Split = []string{"train=0.6", "val=0.4"}
	return config
}

// exportedSplits returns the keys of train and of val.
func exportedSplits(t *testing.T, config prepare.Config) (train, val []string) {
	t.Helper()
	progress, err := Export(t.Context(), config, Options{})
	must(t, err)
	train, val = keysOf(readBack(t, config.OutputFolder+"/train")), keysOf(readBack(t, config.OutputFolder+"/val"))
	if all := slices.Sorted(slices.Values(slices.Concat(train, val))); len(slices.Compact(all)) != int(progress.Successes) || len(train) == 0 || len(val) == 0 {
		t.Fatalf("%d samples were split into %q and %q", progress.Successes, train, val)
	}
	return train, val
}

func TestASampleKeepsItsSplitAsTheDataGrows(t *testing.T) {
	var files []string
	for n := range 20 {
		files = append(files, fmt.Sprintf("cats/%02d.jpg", n), photo(n))
	}
	folder := writeFiles(t, files...)
	_, val := exportedSplits(t, splitExport(t, folder))

	converted := exportOf(t, folder)
	exported(t, converted)
	_, grown := exportedSplits(t, splitExport(t, converted.OutputFolder, plainFixture("files").write(t)))
	var first []string
	for _, key := range grown {
		if own, isFirst := strings.CutPrefix(key, "0-"); isFirst {
			first = append(first, own)
		}
	}
	if !slices.Equal(first, val) {
		t.Errorf("val had %q, and now has %q", val, first)
	}
}

func TestSimilarPicturesShareASplit(t *testing.T) {
	var files []string
	for n := range 12 {
		picture := testpic.Image(uint64(n), 160, 120)
		files = append(files, fmt.Sprintf("%02d-a.jpg", n), string(testpic.AsJPEG(picture, 90)), fmt.Sprintf("%02d-b.png", n), string(testpic.AsPNG(picture)))
	}
	config := splitExport(t, writeFiles(t, files...))
	config.SplitBy = "similar"
	_, val := exportedSplits(t, config)
	for pair := range slices.Chunk(val, 2) {
		if len(pair) < 2 || pair[0][:2] != pair[1][:2] {
			t.Fatalf("val has %q", val)
		}
	}
	config.IncrementalMode, config.URLList = "extend", []string{writeFiles(t, numbered(0, 9)...)}
	_, err := Export(t.Context(), config, Options{})
	wantError(t, err, "compares only the pictures of one export")
}

func TestStoppedSplitsNeverMix(t *testing.T) {
	config := splitExport(t, plainFixture("webdataset").write(t))
	stopAtWork := func() {
		_, err := runToLaunch(t.Context(), Options{}, func(ctx context.Context, opts Options) (worker.Progress, error) { return Export(ctx, config, opts) })
		if !errors.Is(err, ErrHandOver) {
			t.Fatal(err)
		}
	}
	resume := func() (val []string) {
		resumed, err := Resume(t.Context(), Resumption{Dataset: config.OutputFolder}, Options{})
		must(t, err)
		if resumed.Work != "export" || resumed.Progress.Successes != 24 {
			t.Fatalf("resume did %+v", resumed)
		}
		return keysOf(readBack(t, config.OutputFolder+"/val"))
	}
	stopAtWork() // before val is begun
	val := resume()

	config.Seed, config.IncrementalMode = 1, "overwrite"
	stopAtWork()
	if left := readBack(t, config.OutputFolder+"/val"); len(left) > 0 {
		t.Fatalf("the old val is left beside the new train: %q", keysOf(left))
	}
	anew := resume()
	config.IncrementalMode = "incremental"
	if _, again := exportedSplits(t, config); slices.Equal(val, anew) || !slices.Equal(anew, again) {
		t.Errorf("val was %q, then %q and %q", val, anew, again)
	}

	for phrase, change := range map[string]func(*prepare.Config){
		"could come to be in two":       func(c *prepare.Config) { c.IncrementalMode, c.Seed = "extend", 2 },
		"is of another --split":         func(c *prepare.Config) { c.IncrementalMode, c.Split = "overwrite", []string{"train=0.5", "test=0.5"} },
		"holds the datasets of --split": func(c *prepare.Config) { c.Split = nil },
		"is a dataset itself":           func(c *prepare.Config) { c.OutputFolder += "/val" },
	} {
		wrong := config
		change(&wrong)
		_, err := Export(t.Context(), wrong, Options{})
		wantError(t, err, phrase)
	}
}

func TestARemovalRenewsTheCardOfTheSplits(t *testing.T) {
	config := splitExport(t, plainFixture("webdataset").write(t))
	_, val := exportedSplits(t, config)
	saved, err := SavedConfig(t.Context(), config.OutputFolder+"/val", "")
	must(t, err)
	_, err = Remove(t.Context(), saved, Removal{Where: fmt.Sprintf("key == '%s'", val[0])}, Options{})
	must(t, err)
	card, err := os.ReadFile(config.OutputFolder + "/README.md")
	must(t, err)
	if !strings.Contains(string(card), `"23 samples in`) {
		t.Errorf("the card is:\n%s", card)
	}
}

func TestADryRunCountsWhatTheRunKeeps(t *testing.T) {
	config := splitExport(t, plainFixture("webdataset").write(t))
	config.MinImageSize, config.Where, config.Top, config.By = 120, "n < 25", "50%", "n"
	var script strings.Builder
	_, err := Export(t.Context(), config, Options{DryRun: &script, Binary: "img2dataset-go"})
	must(t, err)
	if _, err := os.Stat(config.OutputFolder); err == nil {
		t.Error("the dry run has made its folder")
	}
	train, val := exportedSplits(t, config)
	want := fmt.Sprintf("keeps: # 24 to choose from # 22 --min_image_size # 18 --where # 9 --top # %d --split train # %d --split val", len(train), len(val))
	if !strings.HasSuffix(strings.Join(strings.Fields(script.String()), " "), want) {
		t.Errorf("got:\n%s\nwant: %s", &script, want)
	}
}

func TestResumeRefusesAnOverwriteThatReachedOnlyOneSplit(t *testing.T) {
	config := splitExport(t, plainFixture("webdataset").write(t))
	exportedSplits(t, config)
	top, err := openTarget(t.Context(), config, Options{})
	must(t, err)
	splits, err := top.job.Splits(t.Context())
	must(t, err)
	val := splits[1]
	val.Options.Seed++
	run, err := val.Job.Announce(t.Context(), val.Pass)
	must(t, err)
	must(t, run.BeginOverwrite(t.Context(), val.Pass))
	run.Leave()
	_, err = Resume(t.Context(), Resumption{Dataset: config.OutputFolder}, Options{})
	wantError(t, err, "were not made by one command", "--seed was 0 and is now 1")
}
