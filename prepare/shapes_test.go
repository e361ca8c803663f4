package prepare

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"image"
	"image/jpeg"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// preparedAs writes the plan of a list that is opened with options.
func preparedAs(t *testing.T, c Config, opts OpenOptions) (o outcome, err error) {
	list, err := OpenList(t.Context(), c, opts)
	if err != nil {
		return o, err
	}
	defer func() { _ = list.Close() }()
	o.plan, err = Create(t.Context(), t.TempDir(), list, 0)
	must(t, err)
	return o, o.plan.Write(t.Context(), list, Hooks{Warn: func(message string) { o.warnings += message + "\n" }})
}

func inFirstEdition() OpenOptions {
	return OpenOptions{Begun: &Manifest{Edition: manifest.FirstEdition}}
}

func TestShapesInBothEditions(t *testing.T) {
	const all = "save_additional_columns=*"
	for _, tc := range []struct{ name, text, flags, rows, firstEdition string }{
		{"commas.csv", "url;score;px\n@1;0,31;1.200\n@2;0,2;640\n", all, "0.31|1200|@1;;0.2|640|@2", "0,31|1.2|@1;;0,2|640|@2"},
		{"unsaved-commas.csv", "url;score;px\n@1;0,31;1.200\n", "save_additional_columns=px", "1200|@1", "1.2|@1"},
		{"points.csv", "url;score;px\n@1;0.31;1.200\n", all, "0.31|1.2|@1", "0.31|1.2|@1"},
		{"both-marks.csv", "url;price;lat\n@1;1.200,5;52.5\n@2;1.300;1.300\n", all, "1200.5|52.5|@1;;1300|1.3|@2", "1.200,5|52.5|@1;;1.300|1.3|@2"},
		{"products.csv", "url\n\"@1, @2?v=7, @3\"\n@4\n", "", "0|0|@1;;0|1|@2?v=7;;0|2|@3;;1|0|@4", "@1, @2?v=7, @3;;@4"},
		{"products.jsonl", `{"url":"@1?v=1|@2"}` + "\n" + `{"url":"['@3', '@4']"}`, "", "0|0|@1?v=1;;0|1|@2;;1|0|@3;;1|1|@4", "@1?v=1|@2;;['@3', '@4']"},
		{"whole.txt", "@w_1,h_2/@1\n@?u=@1,@2\n@a.jpg?or=1,https://b.test/\n", "", "@w_1,h_2/@1;;@?u=@1,@2;;@a.jpg?or=1,https://b.test/", ""},
		{"never.txt", "@1,@2\n", "split_urls=never", "@1,@2", ""},
		{"labelled.txt", "@1\t0:1\t7:1\n@2\t1:1\n@3\n@4\ta\tb\tc\n", "", "@1;;@2;;@3;;@4", "@1\t0:1\t7:1;;@2\t1:1;;@3;;@4\ta\tb\tc"},
		{"mostly-two.txt", "@1\ta\tb\n@2\ta\tb\n@3\ta\tb\tc\n", "", "@1;;@2;;@3", "@1;;@2;;(null)"},
		{"books.json", `{"007":{"url":"@1","title":"a"},"x\"":{"url":"@2"}}`, all, `007|a|@1;;x"|(null)|@2`, "a|@1;;(null)|@2"},
		{"hash.txt", "# birds\n#\tkind\tn\turl\nowl\t1\t@1\n", "save_additional_columns=kind", "owl|@1", "1|(null)"},
		{"numbered.csv", "#,kind,url\n1,owl,@1\n", "save_additional_columns=kind", "owl|@1", ""},
		{"ids.txt", "1,@1\n2,@w_3,h_2/2.jpg\n3,@3.jpg,cat\n4,@4\n5,@5\n", "column_names=id,url", "@1;;@w_3,h_2/2.jpg;;(null);;@4;;@5", "@1;;(null);;(null);;@4;;@5"},
		{"gaps.txt", "%File  Url_Big%\na   @1\n b @2 \n", "delimiter=_ column_names=file,url", "@1;;@2", "-"},
		{"single-gaps.txt", "a b url\n1  @1\n2 3 @2\n", "delimiter=_ " + all, "1|(null)|@1;;2|3|@2", ""},
		{"fields.csv", "h,id\nabcdé,255\nx,7.0\ny,no\n", "url_template=@{h[:2]}/{h[-1]}/{h[0]}{id:05d}/{id:x}/{h:0>3}",
			"@ab/é/a00255/ff/abcdé;;@x/x/x00007/7/00x;;(null)", "-"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			flags := strings.Fields(links(tc.flags))
			for i := range flags {
				flags[i] = strings.Replace(flags[i], "delimiter=_", "delimiter= ", 1)
			}
			c := configFor(t, writeFile(t, filepath.Join(t.TempDir(), tc.name), links(tc.text)), flags...)
			wantEqual(t, prepared(t, c).rows(t), strings.Split(links(tc.rows), ";;"))

			old, err := preparedAs(t, c, inFirstEdition())
			if tc.firstEdition == "-" {
				wantError(t, err, tc.name)
				return
			}
			must(t, err)
			wantEqual(t, old.rows(t), strings.Split(links(cmp.Or(tc.firstEdition, tc.rows)), ";;"))
		})
	}
}

func TestAStrayCellOfSeveralURLsShiftsNoKey(t *testing.T) {
	list := writeFile(t, t.TempDir()+"/list.txt", urls(0, 200)+links("@a @b\n"))
	o := prepared(t, configFor(t, list))
	if rows := o.rows(t); len(rows) != 201 || !strings.Contains(o.warnings, "row 201: its URL seems to be several") {
		t.Errorf("%d rows, and the warnings %q", len(rows), o.warnings)
	}
	wantEqual(t, prepared(t, configFor(t, list, "split_urls=always")).rows(t)[200:], strings.Fields(links("200|0|@a 200|1|@b")))
}

func TestRowsWithNoURLInTheirListAreCounted(t *testing.T) {
	list := writeFile(t, t.TempDir()+"/list.jsonl", links(`{"a":[{"u":"@1"},{"u":"@2"}]}`+"\n"+`{"a":[{"u":null}]}`+"\n"+`{"a":[]}`))
	m := prepared(t, configFor(t, list, "url_col=a.u")).plan.Manifest()
	wantEqual(t, m.Dropped, []manifest.Dropped{{Step: manifest.NoURLStep, Rows: 2}})
	if m.Rows != 2 || m.ListRows != 4 {
		t.Errorf("%d rows of %d", m.Rows, m.ListRows)
	}
}

func TestOddFilesGetTheRightHint(t *testing.T) {
	var picture, archive bytes.Buffer
	must(t, jpeg.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8)), nil))
	packer := tar.NewWriter(&archive)
	must(t, packer.WriteHeader(&tar.Header{Name: "urls.txt"}))
	must(t, packer.Close())
	noise := make([]byte, 2000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, tc := range []struct{ name, text, flags, want string }{
		{"a.jpg", picture.String(), "", "a picture (image/jpeg)"},
		{"a.tgz", gzipped(archive.String()), "", "a tar archive"},
		{"a.bin", strings.ReplaceAll(string(noise), "\x00", ""), "", "the file is binary"},
		{"doubt.csv", links("url;px\n@1;1.200\n@2;640\n"), "save_additional_columns=px", "1.200, whose mark may be a decimal one or group thousands; give --decimal"},
		{"doubt.tsv", links("url\tscore\tpx\n@1\t0,31\t1.200\n"), "save_additional_columns=px", "1.200, whose mark"},
		{"photos.tsv000", links("id\tphoto_url\tphoto_image_url\na\t@p\t@1\n"), "", "--url_col photo_url or --url_col photo_image_url?"},
		{"photos.jsonl", links(`{"photo_url":"@p","photo_image_url":"@1"}`), "", "--url_col photo_url or --url_col photo_image_url?"},
		{"ids.txt", links("1,@1\n2,@w_3,h_2/2\n"), "", "--column_names id,url"},
		{"gaps.txt", links("a  1  @1  @2\n"), "", "--delimiter"},
	} {
		list, err := OpenList(t.Context(), configFor(t, writeFile(t, filepath.Join(t.TempDir(), tc.name), tc.text), strings.Fields(tc.flags)...), OpenOptions{})
		if err == nil {
			err = list.CheckURLs(t.Context(), nil)
		}
		wantError(t, err, tc.name, tc.want)
	}
	cars := writeFile(t, t.TempDir()+"/cars.tsv", links("BMW\t@1\n"))
	wantEqual(t, prepared(t, configFor(t, cars)).rows(t), []string{links("@1")})
}

func TestParquetWithSeveralURLsInItsCellsIsRefused(t *testing.T) {
	path := t.TempDir() + "/shop.parquet"
	testenv.Python(t, `import sys, pyarrow as pa, pyarrow.parquet as pq
pq.write_table(pa.table(dict(url=["http://a.test/1.jpg, http://a.test/2.jpg", "http://a.test/3.jpg"])), sys.argv[1])`, path)
	for split, want := range map[string]string{"auto": "--split_urls always", "always": "", "never": ""} {
		list, err := OpenList(t.Context(), configFor(t, path, "split_urls="+split), OpenOptions{})
		must(t, err)
		err = errors.Join(list.CheckURLs(t.Context(), nil), list.Close())
		if want == "" {
			must(t, err)
		} else {
			wantError(t, err, "shop.parquet", "1 of its first 2", want)
		}
	}
}
