package prepare

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
)

func encoded(t *testing.T, charset encoding.Encoding, text string) string {
	out, err := charset.NewEncoder().String(text)
	must(t, err)
	return out
}

// links expands @1, @2 and so on as URLs.
func links(text string) string { return strings.ReplaceAll(text, "@", "http://h.test/") }

func TestEveryFormGivesTheSameRows(t *testing.T) {
	csv := links("url,caption\n@1,café\n@2,\"a, b\"\n@3,NA\n@4,007\n")
	tsv := links("url\tcaption\n@1\tcafé\n@2\ta, b\n@3\tNA\n@4\t007\n")
	jsonl := links(`{"url":"@1","caption":"caf\u00e9"}` + "\n" + `{"caption":"a, b","url":"@2"}` + "\n" + `{"url":"@3","caption":"NA","x":NaN}` + "\n" + `{"url":"@4","caption":"007"}` + "\n")
	array := "[" + strings.ReplaceAll(strings.TrimSpace(jsonl), "\n", ",\n") + "]"
	columns := links(`{"caption":["café","a, b","NA","007"],"other":[[1],{},2,3],"url":["@1","@2","@3","@4"]}`)
	packer, err := zstd.NewWriter(nil)
	must(t, err)
	for name, form := range map[string][]string{
		"clean.csv":        {csv},
		"clean.tsv":        {tsv},
		"bom.csv":          {"\ufeff" + csv},
		"crlf.csv":         {strings.ReplaceAll(csv, "\n", "\r\n")},
		"crcrlf.csv":       {strings.ReplaceAll(csv, "\n", "\r\r\n")},
		"cr.csv":           {strings.ReplaceAll(csv, "\n", "\r")},
		"unended.csv":      {strings.TrimSpace(csv)},
		"utf16.txt":        {encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), tsv)},
		"utf16-no-bom.csv": {encoded(t, unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), csv)},
		"1252.csv":         {encoded(t, charmap.Windows1252, csv)},
		"1252.json":        {encoded(t, charmap.Windows1252, columns)},
		"mac.csv":          {encoded(t, charmap.Macintosh, csv), "input_encoding=macintosh"},
		"blank.csv":        {"\n" + strings.ReplaceAll(csv, "é\n", "é\n\n,\n  \n\"\",\"\"\n") + ",,\n"},
		"spaces.csv":       {strings.ReplaceAll(strings.ReplaceAll(csv, "http", " http"), "1,", "1\u00a0 ,")},
		"padded.csv":       {links("url, caption\n@1, café\n@2, \"a, b\"\n@3, NA\n@4, 007\n")},
		"title.csv":        {links("My pictures, 2024\nfrom @\n\n") + csv},
		"semicolons.csv":   {strings.ReplaceAll(tsv, "\t", ";")},
		"sep.csv":          {"sep=~\n" + strings.ReplaceAll(tsv, "\t", "~")},
		"given.csv":        {strings.ReplaceAll(tsv, "\t", "¦"), "delimiter=¦"},
		"tabs.csv":         {tsv},
		"case.csv":         {strings.Replace(csv, "url,caption", `"URL", Caption `, 1)},
		"trailing.csv":     {strings.ReplaceAll(csv, "\n", ",\n")},
		"cc3m.tsv":         {links("café\t@1\na, b\t@2\nNA\t@3\n007\t@4\n")},
		"cc12m.tsv":        {strings.TrimPrefix(tsv, "url\tcaption\n")},
		"named.tsv":        {links("café\tx\t@1\na, b\tx\t@2\nNA\tx\t@3\n007\tx\t@4\n"), "column_names=caption,other,url"},
		"named-header.csv": {csv, "column_names=url,caption"},
		"no-extension":     {csv},
		"members.csv.gz":   {gzipped(csv[:20]) + gzipped(csv[20:])},
		"packed.tsv.zst":   {string(packer.EncodeAll([]byte(tsv), nil))},
		"lines.jsonl":      {jsonl},
		"lines.json":       {jsonl},
		"pretty.json":      {strings.ReplaceAll(jsonl, `{"`, "{\n  \"")},
		"array.json":       {"\ufeff" + array},
		"array":            {gzipped(array)},
		"columns.json.gz":  {gzipped(columns)},
		"pandas.json":      {links(`{"url":{"0":"@1","1":"@2","5":"@3","10":"@4"},"caption":{"0":"café","1":"a, b","5":"NA","10":"007"}}`)},
		"index.json":       {links(`{"0":{"caption":"café","url":"@1"},"1":{"url":"@2","caption":"a, b"},"2":{"url":"@3","caption":"NA"},"3":{"url":"@4","caption":"007"}}`)},
		"coco.json":        {links(`{"info":{"url":"@x"},"licenses":[{"url":"@y"}],"images":`) + array + `,"annotations":[]}`},
	} {
		t.Run(name, func(t *testing.T) {
			want := strings.Split(links("café|@1;a, b|@2;NA|@3;007|@4"), ";")
			flags := append([]string{"caption_col=caption"}, form[1:]...)
			file := writeFile(t, filepath.Join(t.TempDir(), name), form[0])
			wantEqual(t, prepared(t, configFor(t, file, flags...)).rows(t), want)
			pipe, _ := piped(t, form[0], false)
			wantEqual(t, prepared(t, configFor(t, pipe, flags...)).rows(t), want)
		})
	}
}

func TestOddRows(t *testing.T) {
	for _, tc := range []struct{ name, text, flags, rows, warning string }{
		{"commas.txt", "@a,b\n\n \"@c\" \n@d;e,f\n", "", "@a,b;;@c;;@d;e,f", ""},
		{"commas", "@a,b\n@c,d\n", "", "@a,b;;@c,d", ""},
		{"captions", "@a,a cat\n@c,a dog\n", "", "@a;;@c", ""},
		{"one-column.csv", "url\n@a,b\n\"@c,d\"\n", "", "@a,b;;@c,d", ""},
		{"cc3m", "a cat\t@1\na, dog\t@2\n", "", "@1;;@2", ""},
		{"strings.json", `["@1", "@2"]`, "", "@1;;@2", ""},
		{"one-row.json", `{"url":"@1","tags":["a"]}`, "", "@1", ""},
		{"empty-url.csv", "url,c\n,a\n@2,\n", "caption_col=c", "a|;;|@2", ""},
		{"inches.tsv", "6\" nails\t@1\n\"Hello\t@2\nplain\t@3\n9\"\t@4\n\"All\"\t@5\n\"A\" and B\t@6\n", "caption_col=c",
			`6" nails|@1;;"Hello|@2;;plain|@3;;9"|@4;;"All"|@5;;"A" and B|@6`, ""},
		{"pair.tsv", "url\tc\n@1\t\"Hello\n@2\tnails 6\"\n", "caption_col=c", `"Hello|@1;;nails 6"|@2`, "line 2: its open quote was taken as text"},
		{"last.tsv", "url\tc\n@1\ta\n@2\t\"Hello", "caption_col=c", `a|@1;;"Hello|@2`, ""},
		{"newlines.tsv", "c\turl\n\"a\r\n\nb\"\t@1\n\"6\"\" c\"\t@2\n\"d\te\"\t@3\n", "caption_col=c", "a\n\nb|@1;;6\" c|@2;;d\te|@3", ""},
		{"both.tsv", "url\tc\n@1\t6\" nails\n@2\t\"a\nb\"\n@3\t\"open\n@4\tz\n", "caption_col=c", "6\" nails|@1;;a\nb|@2;;\"open|@3;;z|@4", ""},
		{"standard.tsv", "url\tc\n@1\t\"a\n@2\tb\"\n", "caption_col=c quoting=standard", "a\n@2\tb|@1", ""},
		{"none.csv", "url,c\n@1,\"a\"\n", "caption_col=c quoting=none", `"a"|@1`, ""},
		{"believed.csv", "url,c\n@0,\"x,y\"\n@1,\"see\n@2,b\"\n", "caption_col=c", "x,y|@0;;see\n@2,b|@1", "line 3: its quotes enclose"},
		{"spark.csv", "c,url\n\"a \\\"b\\\", c\",@1\n", "caption_col=c", `a "b", c|@1`, ""},
		{"tab.tsv", "c\turl\na\tb\t@1\n", "caption_col=c", "a\tb|@1", ""},
		{"long.csv", "url,c\n@1,a\n@2,b,c\n@3,d\n", "caption_col=c", "a|@1;;b|(null);;d|@3", "line 3: it has 3 cells"},
		{"short.csv", "url,c\n@1\n@2,b\n", "caption_col=c", "(null)|@1;;b|@2", "line 2: it has 1 cells"},
		{"bad.jsonl", "{\"url\":\"@1\"}\n{oops\n7\n{\"url\":null}\n{\"url\":\"@5\",}\n", "", "@1;;(null);;(null);;(null);;@5", "line 2: it is malformed"},
		{"cut.jsonl", "{\"url\":\"@1\",\"c\":\"caf\xc3\"}\n{\"url\":\"@2\",\"c\":\"é\xe2\"}\n{\"url\":\"@3\",\"c\":\"a\xf0\x9f\x98\"}\n{\"url\":\"@4\",\"c\":\"whole\"}", "caption_col=c", "caf\ufffd|@1;;é\ufffd|@2;;a\ufffd|@3;;whole|@4", "U+FFFD"},
		{"legacy.jsonl", "{\"url\":\"@1\",\"c\":\"caf\xe9\"}", "caption_col=c", "café|@1", "Windows-1252"},
		{"sparse.jsonl", "{\"url\":\"@1\"}\n{\"url\":\"@2\",\"c\":\"\\ud83d\\ude00\\ud83d\"}", "caption_col=c", "(null)|@1;;😀\ufffd|@2", ""},
		{"sjis.csv", encoded(t, japanese.ShiftJIS, "url,c\nx,猫\n"), "caption_col=c input_encoding=shift-jis", "猫|x", ""},
		{"hash.csv", "h,url\n AB ,@1\n", "verify_hash=[h,md5] compute_hash=md5", "ab|@1", ""},
		{"boxes.csv", "url,b\n@1,\"[[0,0.5,1,1]]\"\n@2,\n@3,\"(0,0,1,1)\"\n@4,[]\n@5,\"[[1,2]]\"\n", "bbox_col=b",
			"[[0,0.5,1,1]]|@1;;(null)|@2;;[[0,0,1,1]]|@3;;[]|@4;;[[]]|@5", "row 5: --bbox_col holds"},
		{"keys.csv", "url,k\n@1,../a.b\n@2,x\n@3,x\n@4,\n@5,猫-1\n@6,x-000000002\n", "key_col=k",
			"@1|_a_b;;@2|x;;@3|x-000000002;;@4|000000003;;@5|猫-1;;@6|x-000000002-000000005", `row 3: the key "x" clashes`},
		{"first.txt", "@1\n@2\n@3\n", "max_rows=2", "@1;;@2", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			text := tc.text
			if tc.name != "sjis.csv" {
				text = links(text)
			}
			o := prepared(t, configFor(t, writeFile(t, filepath.Join(t.TempDir(), tc.name), text), strings.Fields(tc.flags)...))
			wantEqual(t, o.rows(t), strings.Split(links(tc.rows), ";;"))
			if !strings.Contains(o.warnings, tc.warning) || tc.warning == "" && o.warnings != "" {
				t.Errorf("got the warnings %q, want %q", o.warnings, tc.warning)
			}
		})
	}
}

func TestBadListsSayTheWayOut(t *testing.T) {
	long := urls(0, 20_000)
	for _, tc := range []struct{ name, text, flags, want string }{
		{"unknown.csv", "image_url,text\n@1,a\n", "", `the columns are "image_url", "text"; did you mean --url_col image_url?`},
		{"unknown.tsv", "url\ttext\n@1\ta\n", "caption_col=c", `"url", "text"; name one of them with --caption_col`},
		{"unknown.json", `{"links":["@1"],"text":["a"]}`, "", `the columns are "links", "text"`},
		{"unknown.jsonl", `{"link":"@1"}`, "", `the columns are "link"`},
		{"twice.csv", "URL,Url\n@1,@2\n", "", "both column 1 and column 2"},
		{"two-urls.tsv", "@1\t@2\n", "", "--column_names"},
		{"nameless.tsv", "a\tb\t@1\n", "caption_col=c", "--column_names column1,column2,url"},
		{"ragged.csv", "url,c\n@1,a,b\n@2,a,b\n@3,a,b\n", "", "line 2 and most others"},
		{"empty.txt", "\n", "", "has no rows"},
		{"cut.txt.gz", gzipped(long)[:30_000], "", "cut off"},
		{"cut.csv", "url,c\n@1,a\n@2,\"half a", "", "line 3 opens a quote"},
		{"cut.tsv", "c\turl\na\t@1\nhalf a", "", "line 3, the last"},
		{"cut.jsonl", "{\"url\":\"@1\"}\n{\"url\":\"@", "", "line 2: the file is cut off"},
		{"cut.json", `[{"url":"@1"},`, "", "cut off"},
		{"cut-columns.json", `{"url":["@1"],"c":["a`, "", "cut off"},
		{"cut.parquet", "PAR1 and then nothing more", "", "cut off"},
		{"uneven.json", `{"url":["@1","@2"],"c":["a"]}`, "caption_col=c", "ends after 1 rows"},
		{"shuffled.json", `{"url":{"0":"@1"},"c":{"1":"a"}}`, "caption_col=c", `the index "0"`},
		{"deep.json", `[{"url":` + strings.Repeat("[", 100), "", "more than 64 levels"},
		{"line.txt", "@1\n@2\n@3\n@4\n" + strings.Repeat("x", 17<<20), "", "line 5 is longer than the limit of 16 MiB"},
		{"cell.csv", "url,c\n@1,a\n@2,\"" + strings.Repeat("x\n", 100_000) + "\"\n", "", "line 3 opens a quote that encloses more than the limit"},
		{"lfs.parquet", "version https://git-lfs.github.com/spec/v1\n", "", "git lfs pull"},
		{"charset.txt", "@1\n", "input_encoding=klingon", "--input_encoding cannot be"},
		{"own.csv", "url,width\n@1,2\n", "save_additional_columns=width:int64", "a column of its own"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			text := tc.text
			if !strings.HasSuffix(tc.name, ".gz") {
				text = links(text)
			}
			_, err := prepareWith(t, t.TempDir(), configFor(t, writeFile(t, filepath.Join(t.TempDir(), tc.name), text), strings.Fields(tc.flags)...), nil)
			wantError(t, err, tc.want)
		})
	}
}

func TestTypesHoldEveryValueInEveryShard(t *testing.T) {
	dir := t.TempDir()
	csv := "url,id,big,zip,score,flag,late,forced\n@1,-9007199254740993,18446744073709551615,007,1,True,1,1\n" +
		strings.Repeat("@2,,1,1,NA,false,2,2\n", 3000) + "@3,3,2,2,0.5,,x,3\n"
	o := prepared(t, configFor(t, writeFile(t, dir+"/a.csv", links(csv)), "save_additional_columns=id,big,zip,score,flag,late,forced:string", "number_sample_per_shard=2000"))
	for id := range 2 {
		wantEqual(t, o.columns(t, id), []string{"id int64", "big uint64", "zip utf8", "score float64", "flag bool", "late utf8", "forced utf8", "url utf8"})
	}
	rows := o.rows(t)
	wantEqual(t, []string{rows[0], rows[1], rows[3001]}, strings.Fields(links(
		"-9007199254740993|18446744073709551615|007|1|true|1|1|@1 (null)|1|1|(null)|false|2|2|@2 3|2|2|0.5|(null)|x|3|@3")))

	jsonl := `{"url":"@1","tags":["a"],"size":{"w":1},"mixed":1,"id":"7"}` + "\n" + `{"url":"@2","tags":[],"size":{"h":2.5},"mixed":[1],"id":"8"}`
	o = prepared(t, configFor(t, writeFile(t, dir+"/a.jsonl", links(jsonl)), "save_additional_columns=tags,size,mixed,id"))
	wantEqual(t, o.columns(t, 0), []string{"tags list<item: utf8>", "size struct<w: int64, h: float64>", "mixed utf8", "id utf8", "url utf8"})
	wantEqual(t, o.rows(t), strings.Fields(links(`["a"]|{"h":null,"w":1}|1|7|@1 []|{"h":2.5,"w":null}|[1]|8|@2`)))

	o = prepared(t, configFor(t, writeFile(t, dir+"/b.csv", "url,n\nu,1\nv,many\n"), "save_additional_columns=n:int64"))
	wantEqual(t, o.rows(t), []string{"1|u", "(null)|v"})
	if !strings.Contains(o.warnings, `row 2: "many" does not fit`) {
		t.Errorf("warnings: %q", o.warnings)
	}
}

func TestEachFileStartsAShardInSortedOrder(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"10.txt": urls(0, 3), "2.txt": urls(3, 5), "3.txt": "", "a.txt": urls(5, 6), "a.txt.gz": gzipped(urls(5, 6)), "README.txt": "notes", "._a.txt": "x", "_SUCCESS": "",
	} {
		writeFile(t, filepath.Join(dir, name), text)
	}
	glob := configFor(t, dir+"/[0-9]*.txt", "number_sample_per_shard=2")
	glob.URLList = append(glob.URLList, dir+"/a.txt.gz")
	for _, c := range []Config{configFor(t, dir, "number_sample_per_shard=2"), glob} {
		o := prepared(t, c)
		wantEqual(t, o.written, []int{0, 1, 2, 3})
		for id, span := range [][2]int{{0, 2}, {2, 3}, {3, 5}, {5, 6}} {
			rows, _ := shardRows(t, o.plan, id)
			wantEqual(t, rows, strings.Fields(urls(span[0], span[1])))
		}
	}
	writeFile(t, dir+"/b.csv", "url\nx\n")
	for list, want := range map[string]string{dir: "pick one with --input_format", dir + "/*.tsv": "no file matches", dir + "/gone": "check --url_list", t.TempDir(): "holds no txt"} {
		_, err := OpenList(t.Context(), configFor(t, list), OpenOptions{})
		wantError(t, err, want, list)
	}
}

func TestGlobReachesAnyDepth(t *testing.T) {
	dir := t.TempDir()
	for i, name := range []string{"a.txt", "b/[x]/c.txt", "b/d.txt", ".cache/e.txt", "b/f.csv"} {
		writeFile(t, filepath.Join(dir, name), urls(i, i+1))
	}
	t.Chdir(dir)
	for _, pattern := range []string{dir + "/**/*.txt", "**/*.txt"} {
		wantEqual(t, prepared(t, configFor(t, pattern)).rows(t), strings.Fields(urls(0, 3)))
	}
}
