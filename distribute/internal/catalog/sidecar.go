package catalog

import (
	"bytes"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/internal/table/jsonscan"
)

// sidecars are the cells that the small files of a sample give, in a folder or a tar.
type sidecars struct {
	// The fields of JSON come last, so that it is they that move aside if a name is taken.
	plain, fields record
}

func isSidecar(name string) bool {
	switch lastExtension(name) {
	case "txt", "text", "caption", "cls", "json":
		return true
	}
	return false
}

// read takes a file by its extension, which may have several parts, as in en.txt.
func (s *sidecars) read(extension string, content io.Reader, size int64) error {
	if size < 0 || size > table.MaxLine {
		return fmt.Errorf("it is no file of up to %d MiB, the limit for a caption or metadata; shorten it, or move it away", table.MaxLine>>20)
	}
	text := make([]byte, size)
	if _, err := io.ReadFull(content, text); err != nil {
		return err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	text = bytes.TrimSpace(text)
	switch kind := lastExtension("." + extension); {
	case kind == "json" && jsonscan.Check(text) == nil:
		s.addJSON(extension, text)
	case kind == "cls":
		s.plain = s.plain.with(columnName(extension), column.Text, text)
	case extension == textColumn:
		s.plain = s.plain.with(row.CaptionColumn, column.Typed, text).with(textColumn, column.Typed, text)
	default: // JSON that is malformed too, so that nothing is lost
		s.plain = s.plain.with(columnName(extension), column.Typed, text)
	}
	return err
}

func (s *sidecars) addJSON(extension string, value []byte) {
	if value[0] != '{' {
		s.fields = s.fields.withJSON(extension, value)
		return
	}
	for name, member := range jsonscan.Items(value) {
		s.fields = s.fields.withJSON(string(name), member)
	}
}

// withJSON keeps the name alone of a null, and of the NaN that pandas means it by.
func (r record) withJSON(name string, value []byte) record {
	if value[0] == 'n' || value[0] == 'N' {
		value = nil
	}
	return r.with(columnName(name), column.JSON, value)
}
