package writer

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// A salvage calls a row's stem its key.

// maxShardRows keeps a damaged number of a row from taking all memory.
const maxShardRows = 1 << 24

func (s *salvage) mayBeGrouped() bool { return s.Layout.GroupRows || s.isInferred() }

// takeJSON takes that of a sample. A grouped one gives each of its rows the JSON that it would have alone.
func (s *salvage) takeJSON(key string, data []byte) {
	var group struct {
		FirstRow *int              `json:"first_row"`
		Pictures []json.RawMessage `json:"pictures"`
	}
	if !s.mayBeGrouped() || json.Unmarshal(data, &group) != nil || group.FirstRow == nil {
		s.found.described[key] = data
		return
	}
	sharedNames, shared := parseFields(data)
	sharedNames = slices.DeleteFunc(sharedNames, func(name string) bool {
		return name == row.KeyColumn || name == row.FirstRowField || name == row.PicturesField
	})
	for i, picture := range group.Pictures {
		names, values := parseFields(picture)
		status, number := slices.Index(names, row.StatusColumn), *group.FirstRow+i
		if status < 0 || number < 0 || number >= maxShardRows {
			continue
		}
		maps.Copy(values, shared)
		var fields [][]byte
		for _, name := range slices.Concat(sharedNames, names[:status], []string{row.KeyColumn}, names[status:]) {
			fields = append(fields, fmt.Appendf(appendQuoted(nil, name), ": %s", values[name]))
		}
		stem := groupedStem(key, parseValue(values[row.PositionColumn], arrow.PrimitiveTypes.Int64))
		s.found.described[stem] = joinJSON("{}", fields, 0)
		s.found.numbers[stem] = number
	}
}

// findStems is findKeys for grouped rows, whose keys are never computed.
func (s *salvage) findStems() (stems []string) {
	for index := range s.Rows {
		key := s.knownCell(index, row.KeyColumn).text()
		if key == "" || !row.SafeKey(key) {
			key = fmt.Sprintf("lost-%s-%d", s.name, index)
		}
		stems = append(stems, groupedStem(key, s.knownCell(index, row.PositionColumn)))
	}
	return stems
}

// placeGroups gives the rows that samples tell of the places that they had, for want of the list.
func (s *salvage) placeGroups() error {
	s.Layout.GroupRows = true // an inferred layout does not know
	if s.stats.Pass == 0 {
		s.Rows = max(s.Rows, slices.Max(slices.Collect(maps.Values(s.found.numbers)))+1)
	}
	if err := s.nameRows(); err != nil {
		return err
	}
	for _, stem := range slices.Sorted(maps.Keys(s.found.numbers)) {
		if number := s.found.numbers[stem]; number < s.Rows {
			delete(s.rowOf, s.rows[number].key)
			s.rows[number].key, s.rowOf[stem] = stem, number
		}
	}
	if len(s.orphans()) > 0 {
		return s.refuseOrphans()
	}
	return nil
}
