package catalog

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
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
