package table

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/internal/table/jsonscan"
)

// A format is a kind of list: a binary one, known by its first bytes, or one of text, known by its name.
type format struct {
	name       string // as --input_format
	extensions []string
	magic      string
	binary     func(context.Context, *input, Options) (*Table, error)
	text       func(context.Context, *head, Options) (*Table, error)
}

// formats has those with a name in the order of Rank. It is set in init, since opening a zip refers back to it.
var formats []format

func init() {
	formats = []format{
		{name: "", text: describeDelimited},
		{name: "txt", extensions: []string{".txt"}, text: describeDelimited},
		{name: "json", extensions: []string{".json"}, text: describeJSON},
		{name: "csv", extensions: []string{".csv"}, text: describeDelimited},
		{name: "tsv", extensions: []string{".tsv", ".tab"}, text: describeDelimited},
		{name: "jsonl", extensions: []string{".jsonl", ".ndjson"}, text: describeJSON},
		{name: "arrow", extensions: []string{".arrow", ".arrows", ".feather", ".ipc"}, magic: "ARROW1", binary: describeArrowFile},
		{name: "parquet", extensions: []string{".parquet", ".pq", ".parq"}, magic: "PAR1", binary: describeParquet},
		{magic: "\xff\xff\xff\xff", binary: describeArrowStream},
		{magic: npyMagic, binary: describeNPY},
	}
}

// Rank is higher for a name whose format is more likely that of a folder's data than of notes on it.
func Rank(name string) int {
	extension := strings.ToLower(path.Ext(Uncompressed(name)))
	return max(0, slices.IndexFunc(formats, func(f format) bool { return slices.Contains(f.extensions, extension) }))
}

// FormatOf returns the format that a name's extension tells, or "".
func FormatOf(name string) string { return formats[Rank(name)].name }

// Uncompressed returns a name without the extension of its compression.
func Uncompressed(name string) string {
	switch extension := path.Ext(name); strings.ToLower(extension) {
	case ".gz", ".gzip", ".zst", ".zstd", ".bz2":
		return strings.TrimSuffix(name, extension)
	}
	return name
}

// describe finds a file's format, and has that describe it.
func describe(ctx context.Context, file File, options Options) (t *Table, err error) {
	defer explain(&err)
	in, err := open(ctx, file, true)
	if err != nil {
		return nil, err
	}
	defer in.close()
	magic, err := in.Peek(8)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for _, f := range formats {
		if f.binary != nil && bytes.HasPrefix(magic, []byte(f.magic)) {
			return f.binary(ctx, in, options)
		}
	}
	if err := refuseByMagic(magic); err != nil {
		return nil, err
	}
	h, err := readHead(in, options.Encoding)
	if err != nil {
		return nil, err
	}
	stated := Rank("." + options.Format)
	f := formats[cmp.Or(stated, Rank(in.name))]
	h.format, h.stated = f.name, stated > 0
	switch {
	case bytes.HasPrefix(h.text, []byte("version https://git-lfs")):
		return nil, errors.New("this is a Git LFS pointer, not the list itself; run git lfs pull")
	case isWebPage(h.text):
		return nil, errors.New("this is a web page, not a list; give the link that downloads the file itself")
	case f.text == nil:
		return nil, fmt.Errorf("this is no %s file; fetch it again, or give its real format with --input_format", f.name)
	case h.whole && len(bytes.TrimSpace(h.text)) == 0:
		return &Table{Form: column.Text, Empty: true, Exact: true}, nil
	case options.headOnly:
		return &Table{head: h}, nil
	case !h.stated && h.isPlain() && looksLikeJSON(h.text):
		return describeJSON(ctx, h, options)
	}
	return f.text(ctx, h, options)
}

func isWebPage(text []byte) bool {
	start := bytes.ToLower(bytes.TrimSpace(text[:min(len(text), 256)]))
	return bytes.HasPrefix(start, []byte("<!doctype html")) || bytes.HasPrefix(start, []byte("<html"))
}

func looksLikeJSON(text []byte) bool {
	text = bytes.TrimSpace(text)
	if !jsonscan.IsContainer(text) {
		return false
	}
	end, err := jsonscan.End(text)
	if err != nil {
		return errors.Is(err, jsonscan.ErrShort) || errors.Is(err, jsonscan.ErrDeep)
	}
	rest := bytes.TrimSpace(text[end:])
	return len(rest) == 0 || rest[0] == '{'
}

const exportCommand = "img2dataset-go export FILE_OR_FOLDER --output_folder NEW"

func refuseByMagic(magic []byte) error {
	for _, known := range [][2]string{
		{"PK\x03\x04", "a zip or an Excel workbook that was packed once more; unpack it, or save it as csv"},
		{"\xd0\xcf\x11\xe0", "an Excel workbook; save it as csv"},
		{"\xfd7zXZ", "packed with xz; pipe it in with xzcat FILE | img2dataset-go ... --url_list -"},
		{"\x04\x22\x4d\x18", "packed with lz4; pipe it in with lz4cat FILE | img2dataset-go ... --url_list -"},
		{"FEA1", "Feather version 1; save it as version 2 or as Parquet"},
		{"PARE\x00", "encrypted Parquet; save it unencrypted"},
		{"SQLite f", "an SQLite database; save the table as csv or Parquet"},
		{"%PDF-", "a PDF document; save its URLs as txt or csv"},
	} {
		if bytes.HasPrefix(magic, []byte(known[0])) {
			return errors.New("the file is " + known[1])
		}
	}
	return nil
}

// refuseBinary takes the start of a file, and the text that this was decoded to.
func refuseBinary(start, text []byte) error {
	const tarMagicAt = 257
	kind := http.DetectContentType(start)
	// Text may start with a picture's magic, as BMW does.
	isPicture := strings.HasPrefix(kind, "image/") && isBinary(start)
	switch {
	case isPicture:
		return fmt.Errorf("the file is a picture (%s), not a list; to make a dataset of pictures that you have, run %s", kind, exportCommand)
	case !isBinary(text):
		return nil
	case bytes.HasPrefix(start[min(len(start), tarMagicAt):], []byte("ustar")):
		return errors.New("the file is a tar archive, not a list; unpack it with tar -xf and give the list inside or, if it holds pictures, run " + exportCommand)
	case strings.HasPrefix(kind, "text/"):
		kind = "application/octet-stream"
	}
	return fmt.Errorf("the file is binary (%s), not a list; unpack it if it is an archive, or save its rows as Parquet, or as csv or jsonl in UTF-8", kind)
}

// isBinary lets text have a few control characters, as one may part its cells.
func isBinary(data []byte) bool {
	const mostControls = 16
	controls := map[byte]bool{}
	for _, c := range data[:min(len(data), 512)] {
		if c < ' ' {
			controls[c] = true
		}
	}
	return len(controls) > mostControls || bytes.Count(data[:min(len(data), 512)], []byte{0}) > 1
}
