package prepare

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// firstFiles is how many files are checked before any work starts. Looking at
// thousands would hold up the first shard.
const firstFiles = 8

// A side is some files that are read alike: the list's, or those of the table that it is joined with.
type side struct {
	files   []*listFile
	reading table.Options
	title   string      // what its columns' names may start with
	header  []string    // the names of its columns, if the options need them
	index   table.Index // of header

	// For each of reading.Columns, the names that lead from it into structs, and the list
	// of URLs into each of whose items the last of those lead, or nil.
	paths  [][]string
	listOf []*urlSource
	// urls is empty with a template. fallbacks is empty, or has one for each, or for the template.
	urls, fallbacks []*urlSource
	// mayHideURLs says that only the first rows have spoken against splitting text into several.
	mayHideURLs bool
	template    template

	// loopbackCells are the places of a row's URLs, if all must name loopback.
	loopbackCells []int

	edition manifest.Edition
	copies  bool         // the dataset whose metadata the files are
	removed atomic.Int64 // rows that the files show as removed
}

func (s *side) first() []*listFile { return s.files[:min(len(s.files), firstFiles)] }

// restart forgets which columns were asked for.
func (s *side) restart() {
	s.reading.Columns, s.paths, s.listOf = nil, nil, nil
}

// split divides a name into a column of the files and the path into it.
func (s *side) split(name string) (root string, path []string) {
	parts := strings.Split(name, ".")
	for n := len(parts); n > 0; n-- {
		if root := strings.Join(parts[:n], "."); s.index.Has(root) {
			return root, parts[n:]
		}
	}
	return name, nil
}

func (s *side) has(name string) bool {
	root, _ := s.split(name)
	return s.index.Has(root)
}

// take has a column read from the files, and returns it.
func (s *side) take(c *listColumn) *listColumn {
	root, path := s.split(c.wanted.Name)
	c.side = s
	c.from = firstReadCell + len(s.paths)
	s.reading.Columns = append(s.reading.Columns, table.Column{Name: root, Flag: c.wanted.Flag})
	s.paths = append(s.paths, path)
	names := slices.Concat([]string{root}, path)
	var list *urlSource
	for _, u := range s.urls {
		isSavedWhole := c.role == roleAdditional && len(names) == len(u.toList)
		if list == nil && u.leadsIntoList(names) && !isSavedWhole {
			list = u
		}
	}
	s.listOf = append(s.listOf, list)
	return c
}

// describe works out a file's layout, unless that was done when the list was opened.
func (s *side) describe(ctx context.Context, file *listFile) (*table.Table, error) {
	if file.table != nil {
		return file.table, nil
	}
	return describeFile(ctx, file, s.reading)
}

func describeFile(ctx context.Context, file *listFile, reading table.Options) (*table.Table, error) {
	if file.datasets != nil {
		return table.OfDatasets(file.datasets, reading)
	}
	if _, err := file.stat(ctx); err != nil {
		return nil, file.annotate(err)
	}
	t, err := table.Describe(ctx, file, reading)
	if err != nil {
		return nil, file.annotate(err)
	}
	t, err = withOutcomes(ctx, file, t, reading)
	return t, file.annotate(err)
}

func (s *side) describeFirst(ctx context.Context) error {
	failures := make([]error, len(s.first()))
	var describing sync.WaitGroup
	for i, file := range s.first() {
		describing.Go(func() {
			file.table, failures[i] = describeFile(ctx, file, s.reading)
			if failures[i] == nil {
				_, failures[i] = file.fingerprint(ctx, "")
			}
		})
	}
	describing.Wait()
	return cmp.Or(failures...)
}

// findNames learns the columns of the first file that has any, by one that it must have.
// It returns that file, described for that column alone, and the path into it. With
// all, the other files' columns count too.
func (s *side) findNames(ctx context.Context, known table.Column, all bool) (*listFile, []string, error) {
	for _, file := range s.first() {
		path, err := s.describeBy(ctx, file, known)
		if err != nil {
			return nil, nil, err
		}
		s.header, s.index = file.table.Names, table.NewIndex(file.table.Names)
		if len(s.header) == 0 {
			continue
		}
		if all {
			err = s.addLaterNames(ctx, file, known)
		}
		return file, path, err
	}
	return s.files[0], nil, nil
}

// describeBy tries a name whole, and then without its last parts.
func (s *side) describeBy(ctx context.Context, file *listFile, known table.Column) (path []string, failure error) {
	reading := s.reading
	reading.AllNames = true
	parts := strings.Split(known.Name, ".")
	for n := len(parts); n > 0; n-- {
		reading.Columns = []table.Column{{Name: strings.Join(parts[:n], "."), Flag: known.Flag}}
		t, err := describeFile(ctx, file, reading)
		if err == nil {
			file.table = t
			return parts[n:], nil
		}
		failure = cmp.Or(failure, err)
	}
	return nil, failure
}

// typeAt follows a path into structs.
func typeAt(typ arrow.DataType, path []string) (arrow.DataType, error) {
	for _, name := range path {
		structs, ok := typ.(*arrow.StructType)
		if !ok || column.FieldOf(structs, name) < 0 {
			return nil, fmt.Errorf("there is no field %q in %s", name, typ)
		}
		typ = structs.Field(column.FieldOf(structs, name)).Type
	}
	return typ, nil
}
