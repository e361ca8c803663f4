package search

import (
	"bytes"
	"compress/gzip"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
)

// readKeys takes a name that may end in #COLUMN.
func readKeys(t *testing.T, name, content, keyCol string) (keys, error) {
	t.Helper()
	given := filepath.Join(t.TempDir(), name)
	path := strings.TrimSuffix(given, name) + strings.Split(name, "#")[0]
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
	lists, err := Read(t.Context(), Request{Keys: given}, keyCol)
	if err != nil {
		return keys{}, err
	}
	return lists.files[0].keys, nil
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

// parquetOf has pandas' index and one column of keys.
func parquetOf(t *testing.T, name string, typ arrow.DataType, rows string) string {
	t.Helper()
	schema := arrow.NewSchema([]arrow.Field{
		{Name: name, Type: typ, Nullable: true}, {Name: "__index_level_0__", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
	}, nil)
	table, err := array.TableFromJSON(memory.DefaultAllocator, schema, []string{rows})
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	if err := pqarrow.WriteTable(table, &file, 100, nil, pqarrow.DefaultWriterProps()); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	for _, c := range [][2]string{
		{"k.txt", "000000007\n000010014\n"},
		{"k.txt", "# takedown\r000000007 # why\r10014\r"},
		{"k.txt", "00000/000000007.jpg\ns3://bucket/set/00001/000010014.json\n"},
		{"k.txt", "000000007;a, b\n\n000010014;c\n"},
		{"k.txt", "  0  000000007\n  1  000010014\n"},
		{"k.txt", "url\tKey\nhttp://a.test/1,2\t\"000000007\"\nhttp://a.test/3\t 000010014 \n"},
		{"k.txt", "7.000000000000000000e+00\n1.001400000000000000e+04\n"},
		{"k.txt", "\xff\xfe7\x00\n\x001\x000\x000\x001\x004\x00"},
		{"k.txt.gz", gzipped("7\n10014")},
		{"k.csv", ",0\n0,000000007\n1,000010014\n"},
		{"k.csv", ",0\n5,7\n9,10014\n"},
		{"k.csv", "0\n000000007\n000010014\n"},
		{"k.csv", "0,000000007\n1,000010014\n"},
		{"k.csv", "id\n000000007\n10014\n000010014\n"},
		{"k.csv", ",caption,key\n5,\"a,\nb\",7.0\n6,c,\n8,d,10014.0\n"},
		{"k.csv", "000000007,\"6 nails\n000010014,a board of 6\"\n"},
		{"k.csv", "shard,name,width\n00000,000000007,512\n00001,000010014,640\n"},
		{"k.csv", "sep=:\nTo take down\n\nwhy:key\nx:=\"000000007\"\nwhy:key\ny:10014\n"},
		{"k.csv#id", "id,width\n7,512\n10014,640\n"},
		{"k.csv#2", "0,7\n1,10014\n"},
		{"k.json", `[7, "000010014", null]`},
		{"k.json", `[{"n": 0, "key": 7}, {"key": 10014, "n": 1}]`},
		{"k.json", `{"0": 7, "1": 10014}`},
		{"k.json", `{"0": {"0": 7, "1": 10014}}`},
		{"k.json", `{"n": {"0": 3, "1": 4}, "key": {"0": 7, "1": 10014}}`},
		{"k.json", `{"0": {"n": 3, "key": 7}, "1": {"n": 4, "key": 10014}}`},
		{"k.json", `{"columns": ["n", "key"], "index": [0, 1], "data": [[3, 7], [4, 10014]]}`},
		{"k.json", `[[512, "000000007"], [640, "000010014"]]`},
		{"k.json#remove.key", `{"keep": [{"key": 1}], "remove": [{"key": 7}, {"key": 10014}]}`},
		{"k.jsonl", "{\"0\": \"000000007\", \"1\": 512}\n{\"0\": \"000010014\", \"1\": 640}\n"},
		{"k", parquetOf(t, "0", arrow.PrimitiveTypes.Float64, `[{"0": 7, "__index_level_0__": 0}, {"__index_level_0__": 1}, {"0": 10014}]`)},
		{"k", parquetOf(t, "key", arrow.PrimitiveTypes.Int32, `[{"key": 7, "__index_level_0__": 0}, {"key": 10014}]`)},
	} {
		k, err := readKeys(t, c[0], c[1], "")
		if err != nil || !k.has("000000007") || !k.has("000010014") || len(k.entries) != 2 {
			t.Errorf("%s, %.80q: got %q, %v", c[0], c[1], slices.Collect(maps.Keys(k.entries)), err)
		}
	}
}

func TestKeysAreNeverGuessed(t *testing.T) {
	for _, c := range [][3]string{
		{"k.csv", "0,7\n1,14\n", "the columns 1 and 2, and nothing shows which"},
		{"k.csv", "url,width\nhttp://a.test/1,512\n", "k.csv#width"},
		{"k.csv", ",width\n7,512\n", "nothing shows which"},
		{"k.csv", "index\n0\n1\n", "no keys"},
		{"k.csv", "0\n7\n14\n", "the name that pandas gives"},
		{"k.csv", "goes,stays\n000000007,000000008\n", `"goes" and "stays" could each hold the keys`},
		{"k.csv#id", "key,n\n7,1\n", `no column "id", but only the columns "key" and "n"`},
		{"k.csv", "key\n7\n1.23457E+11\n", "line 3: that is no key"},
		{"k.txt", "000000007\n000000008,000000009\n000000010\n", "could each hold"},
		{"k.txt", "000000007\n000000008 000000009\n000000010\n", "line 2"},
		{"k.txt", "http://a.test/1.jpg\n", "--urls"},
		{"k.txt", "# none\n\n", "no entry"},
		{"k.csv", "key,why\n", "no entry"},
		{"k.json", "[]", "no entry"},
		{"k.json", `[7, 14`, "cut off"},
		{"k.json", `[{"key": "000000007"}, {"name": "000000008"}]`, "row 2"},
		{"k.json", `{"keep": [{"key": 1}], "remove": [{"key": 7}]}`, `"keep.key" and "remove.key"`},
		{"k.xz", "\xfd7zXZ\x00\x00\x00", "packed with zip, gzip, zstd or bzip2"},
		{"k", parquetOf(t, "key", arrow.PrimitiveTypes.Float32, `[{"key": 20000001}]`), "row 1: that is no key, or a number that has lost digits"},
	} {
		if _, err := readKeys(t, c[0], c[1], ""); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s, %.80q: got %v", c[0], c[1], err)
		}
	}
}

func TestKeysFromAColumnAreTakenAsTheyAre(t *testing.T) {
	for _, content := range []string{"cat\n007\n", "photo,width\ncat,1\n007,2\n"} {
		k, err := readKeys(t, "k.csv", content, "photo")
		if err != nil || !k.has("007") || k.has("7") {
			t.Fatalf("got %v, %v", k.entries, err)
		}
		if count, example := k.unknown(); count != 1 || example != "cat" {
			t.Errorf("%d are unknown, such as %q", count, example)
		}
	}
}
