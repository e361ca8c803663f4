package prepare

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// lateFile returns a folder whose last file comes after those that decide the types.
func lateFile(t *testing.T, extension, early, late string) string {
	dir := t.TempDir()
	for i := range firstFiles {
		writeFile(t, fmt.Sprintf("%s/%d.%s", dir, i, extension), links(early))
	}
	writeFile(t, dir+"/late."+extension, links(late))
	return dir
}

// followHint prepares a list that must stop, and again with the flag that the error gives.
// It returns the last row.
func followHint(t *testing.T, c Config, says string) string {
	t.Helper()
	_, err := preparedAs(t, c, OpenOptions{})
	wantError(t, err, says)
	wayOut, ok := errors.AsType[*hint.FlagError](err)
	if !ok {
		t.Fatalf("no flag in %v", err)
	}
	must(t, setOption(&c, wayOut.Name, cmp.Or(wayOut.Value, "true")))
	o := prepared(t, c)
	rows := o.rows(t)
	if o.warnings != "" {
		t.Errorf("it warns: %s", o.warnings)
	}
	return rows[len(rows)-1]
}

func TestALateValueStopsTheRunAndAScanKeepsIt(t *testing.T) {
	const saveV, all = "save_additional_columns=v", "save_additional_columns=*"
	for _, tc := range []struct{ name, early, late, flags, says, last, firstEdition string }{
		{"word.csv", "url,v\n@1,1\n", "url,v\n@2,2\n@3,x\n", saveV, `late.csv: row 2: "x" does not fit the column "v", which is int64`, "x|@3", "(null)|@3"},
		{"zeros.csv", "url,v\n@1,1\n", "url,v\n@3,007\n", saveV, `"007"`, "007|@3", "7|@3"},
		{"long.csv", "url,v\n@1,0.5\n", "url,v\n@3,9007199254740993\n", saveV, "float64", "9007199254740993|@3", "9.007199254740992e+15|@3"},
		{"where.csv", "url,v\n@1,1\n", "url,v\n@3,1.5\n", "where=v>0", `"1.5"`, "@3", "@1"},
		{"comma.csv", "url;v\n@1;1\n", "url;v\n@3;1,5\n", saveV, `"1,5"`, "1.5|@3", "(null)|@3"},
		{"column.csv", "url,v\n@1,1\n", "url,w\n@3,a\n", all, `row 1: the column "w" is new`, "(null)|a|@3", ""},
		{"quoted.jsonl", `{"url":"@1","v":1}`, `{"url":"@3","v":"NA"}`, saveV, `"NA"`, "NA|@3", "(null)|@3"},
		{"member.jsonl", `{"url":"@1","v":1}`, `{"url":"@2","v":1,"w":null}` + "\n" + `{"url":"@3","w":2}`, all, `row 2: the column "w" is new`, "(null)|2|@3", "(null)|@3"},
		{"field.jsonl", `{"url":"@1","v":{"a":1}}`, `{"url":"@3","v":{"b":2}}`, saveV, "struct<a: int64>", `{"a":null,"b":2}|@3`, `{"a":null}|@3`},
		{"arrays.json", `{"url":["@1"],"v":[1]}`, `{"url":["@3"],"v":[2],"w":[3]}`, all, `"w" is new`, "2|3|@3", "2|@3"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, extension, _ := strings.Cut(tc.name, ".")
			c := configFor(t, lateFile(t, extension, tc.early, tc.late), tc.flags)
			wantEqual(t, []string{followHint(t, c, tc.says)}, []string{links(tc.last)})

			unasked, err := preparedAs(t, c, OpenOptions{ScanIfCheap: true})
			must(t, err)
			again, err := preparedAs(t, c, OpenOptions{Begun: new(unasked.plan.Manifest())})
			must(t, err)
			wantEqual(t, again.rows(t), unasked.rows(t))

			if tc.firstEdition != "" {
				old, err := preparedAs(t, c, inFirstEdition())
				must(t, err)
				rows := old.rows(t)
				wantEqual(t, rows[len(rows)-1:], []string{links(tc.firstEdition)})
			}
		})
	}
}

func TestALateValueOfAJoinedTableStopsTheRun(t *testing.T) {
	list := writeFile(t, t.TempDir()+"/list.csv", links("id,url\nb,@1\n"))
	table := lateFile(t, "csv", "id,v\na,1\n", "id,v\nb,x\n")
	c := configFor(t, list, "join="+table, "join_on=id", "save_additional_columns=v")
	wantEqual(t, []string{followHint(t, c, `late.csv: row 1: "x"`)}, []string{links("x|@1")})
}

func TestLaterParquetFilesLoseNothing(t *testing.T) {
	dir := t.TempDir()
	testenv.Python(t, `
import os, sys, pyarrow as pa, pyarrow.parquet as pq
for name, early, late in [
    ("single", dict(v=pa.array([0.5], pa.float32())), dict(v=[0.1])),
    ("text", dict(v=[1]), dict(v=["7"])),
    ("long", dict(v=[0.5]), dict(v=[2**53 + 1])),
    ("column", dict(v=[1]), dict(w=[True])),
]:
    os.mkdir(f"{sys.argv[1]}/{name}")
    for i, columns in enumerate([early] * 8 + [late]):
        pq.write_table(pa.table(dict(url=["u"], **columns)), f"{sys.argv[1]}/{name}/{i}.parquet")
`, dir)
	for name, last := range map[string]string{"single": "0.1|u", "text": "7|u", "long": "9007199254740993|u", "column": "(null)|true|u"} {
		c := configFor(t, dir+"/"+name, "save_additional_columns=*")
		wantEqual(t, []string{followHint(t, c, "8.parquet: row 1: ")}, []string{last})
	}
}

func TestAPipeCanBeScanned(t *testing.T) {
	pipe, _ := piped(t, links("url,v\n@1,1\n@2,x\n"), false)
	wantEqual(t, prepared(t, configFor(t, pipe, "save_additional_columns=*", "scan_list=true")).rows(t), strings.Fields(links("1|@1 x|@2")))
}
