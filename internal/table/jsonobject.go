package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/internal/table/jsonscan"
)

// An outline is what the members of a top-level object turn out to be.
type outline struct {
	columns []string // members that are arrays or index maps
	records *string  // a member that holds the rows, as COCO's "images" does
	indexed bool     // the members are the rows
	// inner has the names in the first record of the first member that has any.
	inner []string
	// firstRow says that the object is only the first of a sequence of rows.
	firstRow bool

	// With rank, leaders are the best so far of the members that could be records.
	rank     func(names []string) int
	leaders  []string
	bestRank int
}

// enter notes a member that could be records.
func (o *outline) enter(member string, names []string) {
	switch rank := o.rank(names); {
	case o.leaders == nil || rank > o.bestRank:
		o.leaders, o.bestRank = []string{member}, rank
	case rank == o.bestRank:
		o.leaders = append(o.leaders, member)
	}
}

// describeObject describes a list that is one JSON object. Its columns lie one
// after another, so each is read through an opening of its own.
func describeObject(ctx context.Context, h *head, options Options) (*Table, error) {
	file := reopened{h.file}
	o := outline{rank: options.Rank}
	err := h.stream(ctx, file, true, func(in io.Reader) error {
		s := jsonscan.NewStream(in, MaxLine)
		return located(s, o.scan(s, options.Columns, options.AllNames || options.Known != nil))
	})
	if len(o.leaders) == 1 {
		o.records, o.firstRow = &o.leaders[0], false
	}
	switch {
	case err != nil:
		return nil, err
	case len(o.leaders) > 1:
		return nil, fmt.Errorf("each of the arrays %s has %q; give --save_additional_columns a column that only the right one has, or save that array as a file of its own",
			listed(o.leaders), options.Columns[0].Name)
	case o.firstRow:
		return describeRecords(ctx, h, file, walkValues, options)
	case o.records != nil || o.indexed:
		return describeRecords(ctx, h, file, walkDocument(o.records, !options.FirstEdition), options)
	case !Has(o.columns, options.Columns[0].Name) && len(o.inner) > 0:
		return nil, missingColumn(o.inner, options.Columns[0])
	}
	places, err := locate(o.columns, options.Columns)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(places))
	for i, place := range places {
		names[i] = o.columns[place]
	}
	return &Table{Form: column.JSON, Names: o.columns, read: func(ctx context.Context, pass Pass) error {
		return withColumns(ctx, h, names, nil, func(streams []*jsonscan.Stream) error {
			out := newBatcher(pass, len(names))
			return out.end(zipColumns(streams, names, out.add))
		})
	}}, nil
}

// scan reads members until it knows where the wanted columns are, or all of them.
func (o *outline) scan(s *jsonscan.Stream, wanted []Column, all bool) error {
	missing := func(c Column) bool { return all || !slices.Contains(o.columns, c.Name) }
	err := s.Enter()
	for err == nil && slices.ContainsFunc(wanted, missing) {
		name, more, nextErr := s.Next()
		if nextErr != nil || !more {
			return nextErr
		}
		if c, _ := s.Peek(); c != '[' && c != '{' {
			o.firstRow = sameName(name, wanted[0].Name)
			if o.firstRow {
				return nil
			}
			err = s.Skip()
			continue
		}
		o.columns = append(o.columns, name)
		if len(o.columns) > 10_000 {
			return nil // rows, then, that lack the URL column
		}
		err = o.scanMember(s, name, wanted[0].Name)
		if err != nil || o.indexed || o.records != nil || !slices.ContainsFunc(wanted, missing) {
			return err
		}
	}
	return err
}

// scanMember passes a member that is a container, unless it holds the answer.
func (o *outline) scanMember(s *jsonscan.Stream, name, urlName string) error {
	isColumn := Has(o.columns, urlName)
	if err := s.Enter(); err != nil {
		return err
	}
	for first := true; ; first = false {
		key, value, err := item(s)
		if err != nil || value == nil {
			return err
		}
		if first && !isColumn && value[0] == '{' {
			var inner []string
			for key := range jsonscan.Items(value) {
				inner = append(inner, string(key))
			}
			// COCO's licences have a "url" too, so its "images" come first.
			isRecords := Has(inner, urlName) && name != "licenses"
			if isRecords && o.rank == nil {
				o.records = &name
				return nil
			}
			if isRecords {
				o.enter(name, inner)
			}
			if o.inner == nil || name == "images" {
				o.inner = inner
			}
		}
		// A row under its index has the URL as a member, and an id for a name.
		if !isColumn && len(o.columns) == 1 && name != "info" && sameName(key, urlName) {
			o.indexed = true
			return nil
		}
	}
}

// withColumns adds a stream inside each named member, and hands all to use.
func withColumns(ctx context.Context, h *head, names []string, streams []*jsonscan.Stream, use func([]*jsonscan.Stream) error) error {
	if len(streams) == len(names) {
		return use(streams)
	}
	return h.stream(ctx, reopened{h.file}, false, func(in io.Reader) error {
		s := jsonscan.NewStream(in, MaxLine)
		if err := enter(s, &names[len(streams)]); err != nil {
			return located(s, err)
		}
		return withColumns(ctx, h, names, append(streams, s), use)
	})
}

// zipColumns makes rows of the columns' items, and ends in an error or io.EOF.
func zipColumns(streams []*jsonscan.Stream, names []string, add func([][]byte) error) error {
	row := make([][]byte, len(streams))
	for n := 1; ; n++ {
		var index string
		var ended bool
		for i, s := range streams {
			key, value, err := item(s)
			if i == 0 {
				index, ended = key, value == nil
			}
			switch {
			case err != nil:
				return located(s, err)
			case ended != (value == nil):
				return located(s, fmt.Errorf("one of the columns %q and %q ends after %d rows and the other goes on; make them equally long", names[0], names[i], n-1))
			case key != index:
				return located(s, fmt.Errorf("row %d has the index %.40q in %q but %.40q in %q; save the list with orient=\"records\"", n, index, names[0], key, names[i]))
			case !ended:
				row[i] = present(value)
			}
		}
		if ended {
			return finishDocument(streams[0])
		}
		if err := add(row); err != nil {
			return err
		}
	}
}

// finishDocument checks that the object is whole, and that nothing follows it.
func finishDocument(s *jsonscan.Stream) error {
	err := s.Leave()
	if err == nil {
		_, err = s.Peek()
		if err == nil {
			err = errors.New("more follows the object of columns; give each object a file of its own")
		}
	}
	return located(s, err)
}
