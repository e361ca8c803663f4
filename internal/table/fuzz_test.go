package table

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

type inMemory struct {
	name string
	data []byte
}

func (m inMemory) Name() string { return m.name }
func (m inMemory) Size() int64  { return int64(len(m.data)) }

func (m inMemory) OpenAt(context.Context) (storage.File, error) {
	return Section(bytes.NewReader(m.data), m.Size(), nil), nil
}

// fuzzText checks that a text reader never panics, which Describe and Read
// would report as damage, and makes no more rows than the text could hold.
func fuzzText(f *testing.F, names []string, seeds ...string) {
	for i, seed := range seeds {
		f.Add([]byte(seed), uint8(i))
	}
	f.Fuzz(func(t *testing.T, data []byte, choice uint8) {
		if len(data) > 0 && strings.IndexByte("PAB\xff\x1f\x28", data[0]) >= 0 {
			t.Skip("perhaps a binary format, whose parser is not ours")
		}
		options := Options{Columns: []Column{{"url", "--url_col"}, {"c", "--caption_col"}}[:1+choice/8%2], Quoting: []string{"auto", "standard", "none"}[choice/16%3]}
		rows := 0
		table, err := Describe(t.Context(), inMemory{names[int(choice)%len(names)], data}, options)
		if err == nil {
			err = table.Read(t.Context(), Pass{Batch: func(batch Batch) error {
				rows += batch.Len
				if len(batch.Columns) != len(options.Columns) || batch.Columns[0].Len() != batch.Len {
					t.Errorf("a ragged batch: %v", batch)
				}
				return nil
			}})
		}
		if rows > len(data) || err != nil && strings.Contains(err.Error(), "the file is damaged (") {
			t.Fatalf("%d rows, %v", rows, err)
		}
	})
}

func FuzzDelimited(f *testing.F) {
	fuzzText(f, []string{"a.csv", "a.tsv", "a.txt", "a"},
		"title\nurl,c\r\nhttp://a/1,\"a\n\"\"b\"\nx,\"\\\"\"", "\"a\thttp://a/1\n6\"\thttp://a/2\n", "http://a/1,2\r", "sep=;\nurl;c\nx;y;z")
}

func FuzzJSON(f *testing.F) {
	fuzzText(f, []string{"a.json", "a.jsonl", "a"},
		`[{"url":"a","c":[1,{"x":NaN}]},"b"]`, "{\"url\":\"\\ud83d\"}\n{\n", `{"url":{"0":"a"},"c":{"0":null}}`, `{"images":[{"url":"a"}],"n":1}`, `{"0":{"url":"a"}}`)
}
