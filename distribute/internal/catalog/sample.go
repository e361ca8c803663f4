package catalog

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/internal/table/jsonscan"
)

const (
	// MemberColumn tells the pictures of a sample apart by their old extensions, such as mask.png.
	MemberColumn = "member"
	mostMembers  = 10_000
)

// A sample is some neighbours in a tar.
type sample struct {
	sidecars
	key        string
	extensions []string
	pictures   []member
}

type member struct {
	extension string
	place     place.Place
}

// number is the N of KEY.N.jpg, or -1.
func (m member) number() int {
	first, _, _ := strings.Cut(m.extension, ".")
	number, err := strconv.Atoi(first)
	if err != nil || number >= mostMembers {
		return -1
	}
	return number
}

// positions puts the pictures in order. They keep their numbers, and so their gaps, if each
// has one of its own.
func (s *sample) positions() []int {
	slices.SortFunc(s.pictures, func(a, b member) int {
		return cmp.Or(cmp.Compare(a.number(), b.number()), cmp.Compare(a.extension, b.extension))
	})
	var numbers, places []int
	for i, picture := range s.pictures {
		places = append(places, i)
		if number := picture.number(); number >= 0 {
			numbers = append(numbers, number)
		}
	}
	if len(slices.Compact(numbers)) == len(places) {
		return numbers
	}
	return places
}

// eachRow visits a record for each picture.
func (s *sample) eachRow(visit func([]byte) error) error {
	positions := s.positions()
	for i, picture := range s.pictures {
		r := record(nil).withPlace(picture.place).withText(row.KeyColumn, s.key)
		r = r.with(export.PositionColumn, column.Text, strconv.AppendInt(nil, int64(positions[i]), 10))
		r = r.with(export.PositionsColumn, column.Text, strconv.AppendInt(nil, int64(slices.Max(positions)+1), 10))
		if len(s.pictures) > 1 || strings.Contains(picture.extension, ".") {
			r = r.withText(MemberColumn, picture.extension)
		}
		if err := visit(slices.Concat(r, s.plain, s.fields)); err != nil {
			return err
		}
	}
	return nil
}

// sidecars are the cells that the small files of a sample give, in a folder or a tar.
type sidecars struct {
	// The fields of JSON come last, so that it is they that move aside if a name is taken.
	plain, fields record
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
