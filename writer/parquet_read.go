package writer

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/img2dataset-go/img2dataset-go/internal/table/parquetfix"
)

// A parquetFile gives access to any cell of a shard's Parquet file.
type parquetFile struct {
	*watchedFile
	reader *pqarrow.FileReader
	schema *arrow.Schema
	footer footer
	// starts has the first row of each row group, and then the number of rows.
	starts []int
}

func (d *Dataset) openParquet(ctx context.Context, name string) (*parquetFile, error) {
	file, err := d.openWatched(ctx, name)
	if err != nil {
		return nil, err
	}
	p := &parquetFile{watchedFile: file}
	if err := p.guard(p.readFooter); err != nil {
		_ = file.Close() // only read
		return nil, err
	}
	return p, nil
}

// guard runs Arrow's reader, which panics on some damage.
func (p *parquetFile) guard(read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		err = p.explain(err)
	}()
	return read()
}

func (p *parquetFile) readFooter() (err error) {
	p.reader, err = parquetfix.Open(p.watchedFile)
	if err != nil {
		return err
	}
	return p.describe()
}

// describe fills in all else from the reader.
func (p *parquetFile) describe() (err error) {
	p.schema, err = p.reader.Schema()
	if err != nil {
		return err
	}
	p.footer = p.sealedFooter()
	footer := p.reader.ParquetReader().MetaData()
	p.starts = []int{0}
	for _, group := range footer.RowGroups {
		if group.NumRows < 0 || group.NumRows > footer.NumRows-int64(p.rows()) {
			break
		}
		p.starts = append(p.starts, p.rows()+int(group.NumRows))
	}
	if len(p.starts) != len(footer.RowGroups)+1 || int64(p.rows()) != footer.NumRows {
		return fmt.Errorf("its row groups do not add up to its %d rows", footer.NumRows)
	}
	return nil
}

func (p *parquetFile) rows() int { return p.starts[len(p.starts)-1] }

func (p *parquetFile) groupOf(position int) int { return sort.SearchInts(p.starts[1:], position+1) }

// column returns the place of a column, or -1.
func (p *parquetFile) column(name string) int {
	if places := p.schema.FieldIndices(name); len(places) > 0 {
		return places[0]
	}
	return -1
}

func (p *parquetFile) writtenByGo() bool {
	return strings.HasPrefix(p.reader.ParquetReader().MetaData().GetCreatedBy(), "parquet-go")
}

func (p *parquetFile) readColumn(group, column int) (values arrow.Array, err error) {
	err = p.guard(func() error {
		leaves := map[int]bool{}
		for leaf := range p.reader.ParquetReader().MetaData().Schema.NumColumns() {
			leaves[leaf] = true
		}
		reader, err := p.reader.GetFieldReader(p.ctx, column, leaves, []int{group})
		if err != nil {
			return err
		}
		rows := p.starts[group+1] - p.starts[group]
		chunks, err := reader.NextBatch(int64(rows))
		if err != nil {
			return err
		}
		if chunks.Len() != rows {
			return fmt.Errorf("column %q has %d of the %d rows of group %d", p.schema.Field(column).Name, chunks.Len(), rows, group)
		}
		values = chunks.Chunk(0)
		if len(chunks.Chunks()) > 1 {
			values, err = array.Concatenate(chunks.Chunks(), memory.DefaultAllocator)
		}
		return err
	})
	return values, err
}

// A groupCache holds the columns of the row groups that were used last.
type groupCache struct {
	file *parquetFile
	// budget is the bytes to hold beyond two groups: one for records, which run
	// ahead, and one for outcomes.
	budget int
	groups []*cachedGroup // the latest first
}

type cachedGroup struct {
	index, bytes int
	columns      []arrow.Array
}

// value returns a cell by its place in the file.
func (c *groupCache) value(position, column int) (value, error) {
	index := c.file.groupOf(position)
	group := c.touch(index)
	if group.columns[column] == nil {
		values, err := c.file.readColumn(index, column)
		if err != nil {
			return value{}, err
		}
		group.columns[column] = values
		group.bytes += int(values.Data().SizeInBytes())
	}
	return valueAt(group.columns[column], position-c.file.starts[index]), nil
}

func (c *groupCache) touch(index int) *cachedGroup {
	if at := slices.IndexFunc(c.groups, func(g *cachedGroup) bool { return g.index == index }); at >= 0 {
		group := c.groups[at]
		copy(c.groups[1:], c.groups[:at])
		c.groups[0] = group
		return group
	}
	c.groups = slices.Insert(c.groups, 0, &cachedGroup{index: index, columns: make([]arrow.Array, c.file.schema.NumFields())})
	for i, bytes := 2, 0; i < len(c.groups); i++ {
		bytes += c.groups[i].bytes
		if bytes >= c.budget {
			c.groups = slices.Delete(c.groups, i, len(c.groups))
		}
	}
	return c.groups[0]
}
