package distribute

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

func photo(n int) string { return string(testpic.JPEG(uint64(n), 40+n, 30)) }

// writeFiles takes names and contents by turns, and returns their folder.
func writeFiles(t *testing.T, files ...string) string {
	dir := filepath.Join(t.TempDir(), "source")
	for pair := range slices.Chunk(files, 2) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, pair[0])), 0o777))
		must(t, os.WriteFile(filepath.Join(dir, pair[0]), []byte(pair[1]), 0o666))
	}
	return dir
}

func tarOf(t *testing.T, files ...string) string {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for pair := range slices.Chunk(files, 2) {
		must(t, w.WriteHeader(&tar.Header{Name: pair[0], Size: int64(len(pair[1]))}))
		_, err := w.Write([]byte(pair[1]))
		must(t, err)
	}
	must(t, w.Close())
	return out.String()
}

func gzipped(t *testing.T, content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write([]byte(content))
	must(t, err)
	must(t, w.Close())
	return out.String()
}

// numbered returns the files of samples from one number up to another.
func numbered(from, to int) (files []string) {
	for n := from; n < to; n++ {
		stem := fmt.Sprintf("%02d", n)
		files = append(files, stem+".jpg", photo(n), stem+".json", fmt.Sprintf(`{"n": %d}`, n), stem+".txt", fmt.Sprint("caption ", n))
	}
	return files
}

// numberedTable writes each row by a format that takes its number, twice, and its picture.
func numberedTable(from, to int, format string) (table string) {
	for n := from; n < to; n++ {
		table += fmt.Sprintf(format, n, n, base64.StdEncoding.EncodeToString([]byte(photo(n))))
	}
	return table
}

// numberedSources each have the same 20 samples.
func numberedSources(t *testing.T) map[string]prepare.Config {
	const tsv, jsonl = "%d\tcaption %d\t%s\n", `{"n": %d, "caption": "caption %d", "image": "data:image/jpeg;base64,%s"}` + "\n"
	const header = "n\tcaption\timage\n"
	tars := writeFiles(t, "0.tar", tarOf(t, numbered(0, 9)...), "1.tar", tarOf(t, numbered(9, 20)...))
	sources := map[string]prepare.Config{
		"folder":      exportOf(t, writeFiles(t, numbered(0, 20)...)),
		"glob":        exportOf(t, writeFiles(t, append(numbered(0, 20), "other.png", "x")...)+"/**/*.jpg"),
		"tars":        exportOf(t, tars),
		"named tars":  exportOf(t, tars+"/0.tar", tars+"/1.tar"),
		"range":       exportOf(t, tars+"/{0..1}.tar"),
		"packed tars": exportOf(t, writeFiles(t, "0.tar.gz", gzipped(t, tarOf(t, numbered(0, 17)...)), "1.tgz", gzipped(t, tarOf(t, numbered(17, 20)...)))),
	}
	for name, files := range map[string][]string{
		"tsv":   {"0.tsv", header + numberedTable(0, 17, tsv), "1.tsv.gz", gzipped(t, header+numberedTable(17, 20, tsv))},
		"jsonl": {"0.jsonl", numberedTable(0, 20, jsonl), "dataset_info.json", "{}"},
	} {
		config := exportOf(t, writeFiles(t, files...))
		config.ImageCol = "image"
		sources[name] = config
	}
	return sources
}

func TestExportTakesPicturesFromOutsideDatasets(t *testing.T) {
	testenv.Slow(t)
	for name, config := range numberedSources(t) {
		for _, shuffle := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", shuffle), func(t *testing.T) {
				t.Parallel()
				config := config
				config.OutputFolder = t.TempDir()
				config.Shuffle = shuffle
				config.Where = "n != 3 and width != 45"
				config.MaxAspectRatio = 58.5 / 30
				rows := exported(t, config)
				order := numbersOf(rows)
				if slices.IsSorted(order) == shuffle || len(order) != 17 || slices.Contains(order, 3) || slices.Contains(order, 5) {
					t.Fatalf("the rows are %v", order)
				}
				for _, got := range rows {
					hash := fmt.Sprintf("%x", sha256.Sum256([]byte(photo(got.n))))
					if string(got.Image) != photo(got.n) || got.Width != 40+got.n || got.OriginalHeight != 30 || got.Hash != hash {
						t.Errorf("row %d has another picture, or is %d wide", got.n, got.Width)
					}
					got.want(t, map[string]string{"caption": fmt.Sprint("caption ", got.n), "url": "(null)", "txt": "", "image": ""})
				}
			})
		}
	}
}

func TestAFoldersRowsHaveWhatLiesBesideThem(t *testing.T) {
	t.Parallel()
	png := string(testpic.PNG(1, 20, 10))
	dir := writeFiles(t,
		"cats/a.v1.JPEG", photo(1), "cats/a.v1.txt", "\xff\xfea\x00\xe9\x00\r\x00\n\x00", "cats/a.txt", "of no picture",
		"cats/b.jpg", png, "cats/b.jpg.json", `{"key": "theirs", "caption": "in JSON", "URL": "http://a.test/", "tags": ["x"], "none": NaN}`,
		"cats/caf\xe9.jpg", photo(2), "cats/caf\xe9.txt", "caf\xe9", "cats/caf\xe9.json", "{cut",
		"cats/metadata.csv", "\ufefffile_name,text\r\n./b.jpg,\"one, two\"\r\nb.jpg,again\r\nabsent.jpg,x\r\n",
		"metadata.jsonl", `{"file_name": "dogs\\deep\\e\u0301.jpg", "text": "above"}`,
		"dogs/deep/\u00e9.jpg", photo(3), ".hidden/h.jpg", photo(4), "cats/._b.jpg", "x", "film.mp4", "x", "README.md", "x")
	must(t, os.Symlink("..", dir+"/dogs/loop"))
	config := exportOf(t, dir)
	var notices []string
	_, err := Export(t.Context(), config, Options{Notify: func(message string) { notices = append(notices, message) }})
	must(t, err)
	rows := readBack(t, config.OutputFolder)
	if len(rows) != 4 || rows[1].Extension != "png" || string(rows[1].Image) != png {
		t.Fatalf("there are %d rows", len(rows))
	}
	rows[0].want(t, map[string]string{"key": "cats_a_v1", "path": "cats/a.v1.JPEG", "folder": "cats", "caption": "aé", "text": "(null)"})
	rows[1].want(t, map[string]string{
		"source_key": "cats/b", "other_key": "theirs", "caption": "in JSON", "url": "http://a.test/", "tags": `["x"]`, "none": "(null)", "text": "one, two",
	})
	rows[2].want(t, map[string]string{"path": "cats/café.jpg", "caption": "café", "json": "{cut"})
	rows[3].want(t, map[string]string{"folder": "deep", "text": "above"})
	const leftOut = "left out are .mp4 files (1), .txt files (1), further rows of metadata for a picture (1), rows of metadata that name none of its pictures (1)"
	if !slices.Contains(notices, dir+": "+leftOut) {
		t.Errorf("the notices are %q", notices)
	}

	// As a shell gives them.
	named := exported(t, exportOf(t, dir+"/dogs/deep/\u00e9.jpg", dir+"/cats/b.jpg"))
	named[1].want(t, map[string]string{"key": "dogs_deep_é", "text": "above", "source_dataset": ""})
}

func TestATarsTextWinsOverItsJSON(t *testing.T) {
	t.Parallel()
	config := exportOf(t, writeFiles(t, "0.tar", tarOf(t,
		"./d/a.jpg", photo(1), "./d/a.txt", "new", "./d/a.cls", "7", "./d/a.json", `{"key": "d/a", "caption": "old", "width": 9}`, "./d/._a.jpg", "x",
		"b.jpg", photo(2), "b.cls", "8", "b.npy", "x", "c.txt", "of no picture")))
	config.Where = "cls < 8 and width == 9 and txt == 'new'"
	rows := exported(t, config)
	if len(rows) != 1 || rows[0].Width != 41 {
		t.Fatalf("there are %d rows", len(rows))
	}
	rows[0].want(t, map[string]string{"key": "d_a", "caption": "new", "other_caption": "old", "other_key": "", "source_width": "9"})
}

func TestABrokenPictureCostsItsRow(t *testing.T) {
	t.Parallel()
	dir := writeFiles(t, "a.jpg", photo(1), "b.jpg", photo(2)[:len(photo(2))/2], "c.jpg", "", "f.jpg", photo(3)+strings.Repeat("x", 1e5))
	must(t, os.Symlink(dir+"/later", dir+"/d.jpg"))
	must(t, syscall.Mkfifo(dir+"/e.jpg", 0o666))
	config := exportOf(t, dir)
	config.MaxBytes = 1e5
	config.MinImageSize = 1
	var causes []string
	for _, got := range exported(t, config) {
		causes = append(causes, got.Error)
	}
	if want := []string{"", row.CauseDecode, row.CauseDecode, row.CauseBadFile, row.CauseBadFile, row.CauseTooLarge}; !slices.Equal(causes, want) {
		t.Errorf("the causes are %q", causes)
	}
}

func TestExportRefusesSourcesThatWouldLoseRows(t *testing.T) {
	t.Parallel()
	whole := tarOf(t, numbered(0, 3)...)
	for phrase, files := range map[string][]string{
		"1.tar: the tar is cut off":        {"0.tar", whole, "1.tar", whole[:700]},
		"2.tar: the tar is cut off":        {"2.tar", whole[:len(whole)-1024]},
		"3.tar.gz: the tar is cut off":     {"3.tar.gz", gzipped(t, whole)[:900]},
		"as when cat has joined several":   {"0.tar", whole + whole},
		"git lfs pull":                     {"0.tar", "version https://git-lfs.github.com/spec/v1\n"},
		"tar --sort=name":                  {"0.tar", tarOf(t, "a.jpg", photo(1), "b.jpg", photo(2), "a.txt", "caption")},
		"holds both pictures":              {"0.tar", whole, "teaser.jpg", photo(1)},
		"give --decimal point":             {"a.jpg", photo(1), "metadata.csv", "file_name;px\na.jpg;1.200\n"},
		"name that with --image_col":       {"0.tsv", "image\nx\n"},
		"holds no picture, only .mp4 file": {"a.mp4", "x"},
	} {
		config := exportOf(t, writeFiles(t, files...))
		_, err := Export(t.Context(), config, Options{})
		wantError(t, err, phrase)
		if _, err := os.Stat(config.OutputFolder); err == nil {
			t.Errorf("%s: the output was made", phrase)
		}
	}
	config := exportOf(t, writeFiles(t, "0.tsv", "image\tn\nphotos/a.jpg\t1\n"))
	config.ImageCol = "image"
	_, err := Export(t.Context(), config, Options{})
	wantError(t, err, "holds no pictures", "photos/a.jpg")
}

func TestAnOutputNeverTouchesASource(t *testing.T) {
	t.Parallel()
	output := plainFixture("webdataset").write(t)
	links := t.TempDir()
	must(t, os.Symlink(output+"/00000.tar", links+"/first.tar"))
	for _, source := range []string{links, filepath.Dir(output) + "/*/*.tar", output + "/00000.tar"} {
		config := exportOf(t, source)
		config.OutputFolder, config.IncrementalMode = output, "overwrite"
		_, err := Export(t.Context(), config, Options{})
		wantError(t, err, "overlaps the source")
	}
	if rows := readBack(t, output); len(rows) == 0 {
		t.Error("the source was deleted")
	}
}

func TestAnExportGoesOnOnlyWithTheSameFiles(t *testing.T) {
	t.Parallel()
	dir := writeFiles(t, "0.tar", tarOf(t, numbered(0, 20)...))
	config := exportOf(t, dir)
	_, err := Export(t.Context(), config, Options{Range: "0"})
	must(t, err)

	config.URLList = []string{writeFiles(t, "0.tar", tarOf(t, numbered(1, 21)...))}
	_, err = Export(t.Context(), config, Options{})
	wantError(t, err, "have changed")

	config.URLList = []string{dir + "-moved"}
	must(t, os.Rename(dir, config.URLList[0]))
	if rows := exported(t, config); len(rows) != 20 || string(rows[19].Image) != photo(19) {
		t.Errorf("there are %d rows", len(rows))
	}
}

func TestAnotherFolderWithTheSameNamesExtendsAnExport(t *testing.T) {
	t.Parallel()
	config := exportOf(t, writeFiles(t, "IMG_1.jpg", photo(1)))
	exported(t, config)
	config.URLList, config.IncrementalMode = []string{writeFiles(t, "IMG_1.jpg", photo(2), "IMG_1.txt", "")}, "extend"
	exported(t, config)
	rows := exported(t, config)
	if len(rows) != 2 || string(rows[1].Image) != photo(2) {
		t.Fatalf("there are %d rows", len(rows))
	}
	rows[1].want(t, map[string]string{"key": "1-IMG_1"})
}

func TestExportMixesDatasetsAndFiles(t *testing.T) {
	t.Parallel()
	f := plainFixture("webdataset")
	config := exportOf(t, f.write(t), writeFiles(t, numbered(0, 9)...))
	config.Shuffle = true
	rows := exported(t, config)
	if len(rows) != len(successes())+9 {
		t.Fatalf("there are %d rows", len(rows))
	}
	for _, got := range rows {
		want := string(f.outcome(got.n).Image)
		if got.cells["source_dataset"] == "1" {
			want = photo(got.n)
		}
		if string(got.Image) != want || got.cells["caption"] != fmt.Sprint("caption ", got.n) {
			t.Errorf("%s has another picture or caption", got.cells["key"])
		}
	}
}

func TestDownloadNamesExportForPictures(t *testing.T) {
	t.Parallel()
	for name, source := range numberedSources(t) {
		config := prepare.DefaultConfig()
		config.URLList, config.OutputFolder = source.URLList, source.OutputFolder
		_, err := Download(t.Context(), config, Options{})
		if err == nil || !strings.Contains(err.Error(), "img2dataset-go export") || strings.Contains(err.Error(), "--image_col image") != (source.ImageCol != "") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
