package sources

import (
	"bytes"
	"errors"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/catalog"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// hasGroups reports whether its samples may have several pictures.
func (f *form) hasGroups() bool { return f.layout.GroupRows || (f.files != nil && f.files.HasGroups) }

// isOwn reports whether a leading column may differ among the pictures of a sample.
func (f *form) isOwn(place int) bool {
	name := f.schema.Field(place).Name
	if f.files != nil {
		return name == catalog.MemberColumn
	}
	return f.layout.GroupRows && !row.IsShared(name, place, f.schema.FieldIndices(row.PositionColumn)[0])
}

// groups reports whether the export is grouped, as it is unasked if any source is.
func (m *merged) groups(asked bool) (bool, error) {
	lacksPositions := slices.ContainsFunc(m.forms, func(f *form) bool {
		_, has := f.places[export.PositionColumn]
		return !has
	})
	hasGroups := slices.ContainsFunc(m.forms, (*form).hasGroups)
	switch {
	case hasGroups && lacksPositions:
		return false, errors.New("some sources have samples of several pictures, as from --group_rows, and some are plain; export each kind into a folder of its own")
	case asked && lacksPositions:
		return false, errors.New("--group_rows cannot join the samples of a plain source; leave it out, or download the list with it")
	}
	return hasGroups || asked, nil
}

// A numberer gives the rows of each sample a number of their own.
type numberer struct {
	number   int64
	key      []byte
	position int64
}

// of takes every row of a shard in turn. Neighbouring samples in tars may have the same key.
func (n *numberer) of(b *batch, index int) int64 {
	at, has := b.shard.form.places[export.PositionColumn]
	if !has || b.leading[at] == nil {
		return 0
	}
	key, _ := column.Cell{Values: b.leading[b.shard.form.places[row.KeyColumn]], Row: index}.Text()
	var position int64
	if positions, ok := b.leading[at].(*array.Int64); ok {
		position = positions.Value(index)
	}
	if b.first+index == 0 || position <= n.position || !bytes.Equal(key, n.key) {
		n.number++
	}
	n.key, n.position = append(n.key[:0], key...), position
	return n.number
}
