package distribute

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

func wantKeys(t *testing.T, rows []savedRow, want ...string) {
	t.Helper()
	if got := keysOf(rows); !slices.Equal(got, want) {
		t.Fatalf("got the keys %v, want %v", got, want)
	}
}

func keysOf(rows []savedRow) (keys []string) {
	for _, saved := range rows {
		keys = append(keys, saved.cells["key"])
	}
	return keys
}

func TestCaptionsOfTheSourceFitItsExport(t *testing.T) {
	t.Parallel()
	first := exportOf(t, plainFixture("webdataset").write(t))
	first.Shuffle = true
	exported(t, first)
	config := exportOf(t, first.OutputFolder)
	config.Join, config.JoinOn, config.JoinKeepAll = filepath.Join(t.TempDir(), "captions.csv"), "key", true
	table := "key,caption\n"
	for n := range 20 {
		table += fmt.Sprintf("%d,new %[1]d\n", n)
	}
	must(t, os.WriteFile(config.Join, []byte(table), 0o666))
	for _, got := range exported(t, config) {
		got.want(t, map[string]string{"caption": fmt.Sprint("caption ", got.n)})
		if got.n < 20 {
			got.want(t, map[string]string{"table_caption": fmt.Sprint("new ", got.n)})
		}
	}
	config.CaptionCol, config.IncrementalMode = "table.caption", "overwrite"
	for _, got := range exported(t, config) {
		old, want := fmt.Sprint("caption ", got.n), fmt.Sprint("new ", got.n)
		if got.n >= 20 {
			want = old
		}
		got.want(t, map[string]string{"caption": want, "source_caption": old, "key": fmt.Sprintf("%06d", got.n)})
	}
	config.URLList = append(config.URLList, first.URLList[0])
	_, err := Export(t.Context(), config, Options{})
	wantError(t, err, "--join_on list.key=key")
}

// elsewhere is a plain fixture of other URLs.
func elsewhere(host string) fixture {
	f := plainFixture("webdataset")
	f.host = host
	return f
}

func TestNoKeyOfAnExtendedExportNamesTwoSamples(t *testing.T) {
	t.Parallel()
	a, b, c := elsewhere("a").write(t), elsewhere("b").write(t), elsewhere("c").write(t)
	config := exportOf(t, a)
	config.Where = "n == 0"
	exported(t, config)
	config.IncrementalMode, config.URLList = "extend", []string{b}
	exported(t, config)
	config.Where, config.URLList = "n == 1", []string{c, a, b}
	want := []string{"000000", "1-000000", "2-000001", "000001", "1-000001"}
	rows := exported(t, config)
	wantKeys(t, rows, want...)
	rows[2].want(t, map[string]string{"source_dataset": "2"})

	// A source that was moved keeps its prefix, and another in its place cannot have its keys.
	must(t, os.Rename(b, b+"-moved"))
	config.Where, config.URLList = "n == 2", []string{b + "-moved"}
	wantKeys(t, exported(t, config), append(want, "1-000002")...)
	must(t, os.Rename(elsewhere("d").write(t), b))
	config.Where, config.URLList = "n == 0", []string{b}
	_, err := Export(t.Context(), config, Options{})
	wantError(t, err, "other samples under 1 of these 1 keys")
}

func TestKeysThatRecurInASourceStayApart(t *testing.T) {
	t.Parallel()
	f := plainFixture("files")
	f.key = func(n int) string { return fmt.Sprint("tom", n%10) }
	config := exportOf(t, f.write(t))
	config.Where = "n in (0, 1, 10, 20)"
	keys := keysOf(exported(t, config))
	if keys[0] != "tom0" || keys[1] != "tom1" || len(keys[2]) != len("tom0-")+16 || keys[2] == keys[3] {
		t.Errorf("the keys are %v", keys)
	}
}

func TestASampleOfAnExportOutlastsARetry(t *testing.T) {
	t.Parallel()
	f := plainFixture("webdataset")
	f.change = func(n int, o *writer.Outcome) {
		if n == 0 {
			*o = writer.Outcome{Status: writer.FailedToDownload, Error: row.CauseTimeout}
		}
	}
	config := exportOf(t, f.write(t))
	config.Sample = 0.5
	before := numbersOf(exported(t, config))
	plainFixture("webdataset").commit(t, config.URLList[0], 0, 2)
	config.IncrementalMode = "overwrite"
	wantRows(t, slices.DeleteFunc(exported(t, config), func(r savedRow) bool { return r.n == 0 }), before...)

	again := exportOf(t, config.OutputFolder)
	again.Sample = 0.5
	if rows := exported(t, again); len(rows) >= len(before) {
		t.Errorf("half of %d rows is %d", len(before), len(rows))
	}
}

// In shard 0, the keys of a source's first rows look like those that the export would compute.
func TestARepairWithoutTheSourceLeavesEachPictureItsKey(t *testing.T) {
	testenv.Slow(t)
	damages := map[string]func(data []byte) []byte{
		"lost":    func([]byte) []byte { return nil },
		"cut":     func(data []byte) []byte { return data[:len(data)-20] },
		"changed": func(data []byte) []byte { return bytes.Replace(data, []byte("PAR1"), []byte("PAR0"), 1) },
	}
	for _, format := range []string{"webdataset", "files", "parquet", "tfrecord", "imagefolder"} {
		for name, damage := range damages {
			if name != "changed" && (format == "parquet" || format == "imagefolder") {
				continue // only that file has or names the pictures
			}
			t.Run(format+" "+name, func(t *testing.T) {
				t.Parallel()
				config := exportOf(t, plainFixture("webdataset").write(t))
				config.OutputFormat, config.Where = format, "n in (1, 2, 3, 5, 6, 8)"
				if format == "imagefolder" {
					config.LabelCol = "n"
				}
				exported(t, config)
				must(t, os.RemoveAll(config.URLList[0]))
				dir := config.OutputFolder
				config, err := SavedConfig(t.Context(), dir, "")
				must(t, err)
				_, err = Remove(t.Context(), config, Removal{Where: "n == 3"}, Options{})
				must(t, err)
				data, err := os.ReadFile(dir + "/00000.parquet")
				must(t, err)
				must(t, os.WriteFile(dir+"/00000.parquet", damage(data), 0o666))
				found, err := Verify(t.Context(), config, Options{})
				must(t, err)
				must(t, Repair(t.Context(), config, found, Options{}))
				rows := slices.DeleteFunc(readBack(t, dir), func(r savedRow) bool { return r.Status != writer.Success })
				slices.SortFunc(rows, func(a, b savedRow) int { return a.n - b.n })
				wantRows(t, rows, 1, 2, 5, 6, 8)
				for _, got := range rows {
					if got.cells["key"] != fmt.Sprintf("%06d", got.n) || !bytes.Equal(got.Image, plainFixture("").outcome(got.n).Image) {
						t.Errorf("row %d has the key %s, or another picture", got.n, got.cells["key"])
					}
				}
			})
		}
	}
}

func TestRemovingFromAnExportByItsKeys(t *testing.T) {
	t.Parallel()
	remove := func(dir, keys string) []string {
		config, err := SavedConfig(t.Context(), dir, "")
		must(t, err)
		file := filepath.Join(t.TempDir(), "keys.txt")
		must(t, os.WriteFile(file, []byte(keys), 0o666))
		_, err = Remove(t.Context(), config, Removal{Keys: file}, Options{})
		must(t, err)
		return keysOf(slices.DeleteFunc(readBack(t, dir), func(r savedRow) bool { return r.Status == writer.Success }))
	}
	computed := exportOf(t, plainFixture("webdataset").write(t))
	computed.OutputFormat, computed.LabelCol = "imagefolder", "n"
	exported(t, computed)
	if got := remove(computed.OutputFolder, "7\nimages/12/000012.00001-3.jpg\n"); !slices.Equal(got, []string{"000007", "000012"}) {
		t.Errorf("%v were removed", got)
	}

	// Where keys were given, zeros count, also in an export of the export.
	f := plainFixture("webdataset")
	f.cells = func(n int) string { return fmt.Sprintf(`"caption": "%0*d"`, n+1, 7) }
	given := exportOf(t, f.write(t))
	given.KeyCol = "caption"
	for range 3 {
		exported(t, given)
		given = exportOf(t, given.OutputFolder)
	}
	if got := remove(given.URLList[0], "007\n"); !slices.Equal(got, []string{"007"}) {
		t.Errorf("%v were removed", got)
	}
}
