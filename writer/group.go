package writer

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// Under Layout.GroupRows a sample is a run of rows with one key and rising positions.
// A row's picture is then known by its stem, KEY.POSITION. Otherwise the stem is the key.

func groupedStem(key string, position value) string {
	number, _ := position.signed()
	return key + "." + strconv.FormatInt(number, 10)
}

func (s *sample) stem() string { return groupedStem(s.key, s.cells[s.table.position].value) }

func keyOfStem(stem string) string {
	key, _, _ := strings.Cut(stem, ".")
	return key
}

// cutMember splits the name of a sample's file.
func cutMember(name string) (stem, extension string) {
	key, rest, _ := strings.Cut(name, ".")
	position, extension, found := strings.Cut(rest, ".")
	if found && isNumber(position) {
		return key + "." + position, extension
	}
	return key, rest
}

// findPosition settles where the columns of a sample end, and those of each picture begin.
func (t *table) findPosition() error {
	places := t.schema.FieldIndices(row.PositionColumn)
	if len(places) == 0 || !t.keysGiven || t.schema.HasField(row.PicturesField) || t.schema.HasField(row.FirstRowField) {
		return fmt.Errorf("grouped rows need the columns %q and %q, and can have no %q or %q", row.KeyColumn, row.PositionColumn, row.PicturesField, row.FirstRowField)
	}
	t.position = places[0]
	return nil
}

// A grouper finds where samples begin.
type grouper struct {
	begun    int    // samples
	given    string // the key of the last row
	position int64  // and its position
}

// continues takes the next row, and reports whether it is of the sample of the one before.
func (g *grouper) continues(t *table, record arrow.Record, index int) bool {
	given := valueAt(record.Column(t.leading), index).text()
	position, _ := valueAt(record.Column(t.position), index).signed()
	same := g.begun > 0 && given == g.given && position > g.position
	g.position = position
	if !same {
		g.begun++
		g.given = strings.Clone(given)
	}
	return same
}

type sampleCounter struct{ lastKey string }

// add takes the stem of a shard's next picture, and reports whether that is the first of its sample.
func (c *sampleCounter) add(stats *Stats, stem string) bool {
	key, position, _ := strings.Cut(stem, ".")
	isFirst := key != c.lastKey
	if isFirst {
		stats.Samples++
	}
	c.lastKey = key
	number, _ := strconv.Atoi(position) // groupedStem wrote it
	stats.Positions = max(stats.Positions, number+1)
	return isFirst
}

// A groupWriter passes on each picture as it comes, and the JSON and the caption after a sample's last.
type groupWriter struct {
	memberWriter
	rows int

	// Of the open sample:
	key        string
	pictures   [][]byte // a JSON object for each row
	shared     [][]byte // the fields of its JSON; nil until it has a picture
	caption    string
	hasCaption bool
}

func (w *groupWriter) write(s *sample) error {
	if s.key != w.key {
		if err := w.endSample(); err != nil {
			return err
		}
		w.key = strings.Clone(s.key)
		w.own(w.key)
	}
	w.rows++
	stem := s.stem()
	w.own(stem)
	w.pictures = append(w.pictures, joinJSON("{}", s.fields(false), pictureDepth))
	if s.outcome.Status != Success {
		return nil
	}
	if w.shared == nil { // a failed row may be scrubbed
		w.shared = s.fields(true)
		w.caption, w.hasCaption = s.caption()
		w.caption = strings.Clone(w.caption)
	}
	return w.put(stem+"."+s.extension, s.outcome.Image)
}

func (w *groupWriter) endSample() error {
	fields, pictures := w.shared, w.pictures
	w.shared, w.pictures = nil, nil
	if fields == nil {
		return nil
	}
	fields = append(fields,
		fmt.Appendf(nil, "%q: %d", row.FirstRowField, w.rows-len(pictures)),
		fmt.Appendf(nil, "%q: %s", row.PicturesField, joinJSON("[]", pictures, 1)))
	err := w.put(w.key+"."+jsonExtension, joinJSON("{}", fields, 0))
	if err != nil || !w.hasCaption {
		return err
	}
	return w.put(w.key+"."+textExtension, []byte(w.caption))
}

func (w *groupWriter) seal() (part, error) {
	if err := w.endSample(); err != nil {
		return part{}, err
	}
	return w.memberWriter.seal()
}

// pictureDepth is how far inside the JSON of a sample that of a picture stands.
const pictureDepth = 2

// fields returns the JSON of either the shared columns of a row or its own.
func (s *sample) fields(shared bool) (fields [][]byte) {
	depth := pictureDepth + 1
	if shared {
		depth = 1
	}
	for i := range s.cells {
		if row.IsShared(s.table.schema.Field(i).Name, i, s.table.position) == shared {
			fields = append(fields, s.appendField(nil, i, depth))
		}
	}
	return fields
}

func joinJSON(brackets string, parts [][]byte, depth int) []byte {
	return appendGroup(nil, brackets, len(parts), depth, func(out []byte, i int) []byte { return append(out, parts[i]...) })
}
