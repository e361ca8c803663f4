package prepare

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// typeSampleBytes is how much of a text list decides the types of its additional
// columns: some 200,000 rows, which take a fraction of a second to read.
const typeSampleBytes = 32 << 20

// A guess is what the first files show of a column's type.
type guess struct {
	*listColumn
	column.Guess
	marks  column.Marks
	stated bool // by a file that has types
}

func (g *guess) isOpen() bool { return g.role == roleAdditional || g.role == roleTested }

// findSchema gives each column its type, for all shards, and checks that --where and --by can use them.
func (l *List) findSchema(ctx context.Context) error {
	bySide := map[*side][]*guess{}
	for _, c := range l.columns.all() {
		bySide[c.side] = append(bySide[c.side], &guess{listColumn: c})
	}
	for _, s := range l.sides() {
		if err := s.guessTypes(ctx, bySide[s]); err != nil {
			return err
		}
		for _, g := range bySide[s] {
			if err := l.settleType(g); err != nil {
				return err
			}
		}
	}
	l.columns.settleJoinedTypes()
	var fields []arrow.Field
	for _, c := range l.columns.saved {
		fields = append(fields, arrow.Field{Name: c.name, Type: c.typ, Nullable: true})
	}
	l.schema = arrow.NewSchema(fields, nil)
	_, err := l.compileFilter()
	return cmp.Or(err, l.checkScore())
}

func (s *side) guessTypes(ctx context.Context, guesses []*guess) error {
	left := typeSampleBytes
	open := slices.DeleteFunc(slices.Clone(guesses), func(g *guess) bool { return !g.isOpen() })
	if s.reading.Whole {
		left = math.MaxInt
	}
	files := s.deciding()
	if len(open) == 0 {
		files = s.first()
	}
	for _, file := range files {
		t, err := s.describe(ctx, file)
		if err != nil {
			return err
		}
		if t.Form == column.Typed {
			err = s.stateTypes(t, guesses, file.table == nil)
		} else if len(open) > 0 && left > 0 {
			err = s.sampleTypes(ctx, file, t, open, &left)
		}
		if err != nil {
			return file.annotate(err)
		}
	}
	return nil
}

// stateTypes lets a file after the first few lack a struct's field.
func (s *side) stateTypes(t *table.Table, guesses []*guess, isLater bool) error {
	for _, g := range guesses {
		at := g.from - firstReadCell
		if at < 0 || t.Types[at].ID() == arrow.NULL {
			continue
		}
		plain, err := coltype.InPlan(t.Types[at])
		if err != nil {
			return fmt.Errorf("%s %q: %w; convert the column or leave it out", g.wanted.Flag, g.wanted.Name, err)
		}
		plain, err = s.typeOfCell(at, plain)
		if err != nil && isLater {
			continue
		}
		if err != nil {
			return fmt.Errorf("%s %q: %w", g.wanted.Flag, g.wanted.Name, err)
		}
		if g.role == roleURL && plain.ID() != arrow.STRING && plain.ID() != arrow.BINARY {
			return fmt.Errorf("the column %q holds %s, not text; name the column of URLs with %s", g.wanted.Name, plain, g.wanted.Flag)
		}
		if g.isOpen() {
			g.State(plain)
			g.stated = true
		}
	}
	return nil
}

// typeOfCell follows a column's type as cellReader follows its values.
func (s *side) typeOfCell(at int, typ arrow.DataType) (arrow.DataType, error) {
	path := s.paths[at]
	if s.listOf[at] == nil {
		return typeAt(typ, path)
	}
	depth := s.listOf[at].depth()
	typ, err := typeAt(typ, path[:depth])
	if err != nil {
		return nil, err
	}
	if list, ok := typ.(*arrow.ListType); ok {
		typ = list.Elem()
	}
	return typeAt(typ, path[depth:])
}

func (s *side) sampleTypes(ctx context.Context, file *listFile, t *table.Table, guesses []*guess, left *int) error {
	see := func(cells []column.Cell) error {
		for _, g := range guesses {
			g.See(cells[g.from])
			if t.DoubtfulMarks {
				g.marks.See(cells[g.from])
			}
		}
		return nil
	}
	isUndecided := func(g *guess) bool {
		seeksMark := t.DoubtfulMarks && !g.marks.Settled()
		mayChange := seeksMark || !g.Settled()
		return g.given == nil && mayChange
	}
	return unlessSampled(s.previewRows(ctx, t, 0, see, func(batch table.Batch) error {
		*left -= int(batch.Bytes())
		if *left <= 0 || file.isFull() || !slices.ContainsFunc(guesses, isUndecided) {
			return errSampled
		}
		return nil
	}))
}

func (l *List) settleType(g *guess) error {
	g.typ = cmp.Or(g.given, g.Type())
	switch {
	case g.role == roleBoxes:
		g.typ = column.BoxesType()
	case g.role == roleCompared || g.role == roleJoinKey:
		g.typ = arrow.BinaryTypes.Binary
	case !g.isOpen():
		g.typ = arrow.BinaryTypes.String
	case g.given != nil && g.given.ID() == arrow.STRING:
	case g.given == nil && !g.stated && g.role == roleAdditional && g.name == config.LabelColumn(l.config):
		g.typ = arrow.BinaryTypes.String // as a number, a later label that is none would not fit
	default:
		if err := g.settleMark(); err != nil {
			return err
		}
	}
	if g.role == roleTested {
		g.typ = column.ValueType(g.typ)
	}
	return nil
}

// settleMark is for a column of a file that does not show one decimal mark for all.
func (g *guess) settleMark() error {
	doubtful := g.marks.Doubtful()
	g.commas = g.marks.Shown() == column.Comma
	isFirst := g.side.isFirstEdition()
	if isFirst {
		hasComma := g.commas || strings.Contains(doubtful, ",")
		g.commas = g.role == roleTested && hasComma
	} else if doubtful != "" {
		return g.side.files[0].annotate(table.DoubtfulNumber(g.wanted.Name, doubtful))
	}
	keepsGiven := g.given != nil && !isFirst
	if g.commas && !keepsGiven {
		g.typ = g.marks.AsCommas.Type()
	}
	return nil
}
