package prepare

import (
	"bytes"
	"io"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// batchRows and batchBytes bound a record batch of a shard, which is what a
// worker holds of it at a time.
const batchRows, batchBytes = 1024, 4 << 20

// A part is the rows of a batch that belong to one shard.
type part struct {
	table.Batch
	from, to int
}

// weight is the part's share of its batch's memory. A part that is larger than
// bytesAhead takes all of that, and so goes alone.
func (p part) weight() int64 {
	return min(bytesAhead, p.Bytes()*int64(p.to-p.from)/int64(p.Len))
}

// A shardMaker turns a list's cells into shards, one after another.
type shardMaker struct {
	*converter
	cells     *cellReader
	encoder   *column.Encoder
	hash      *xxh3.Hasher
	keys      *row.Keys
	keepsKeys bool // of an export's sources
	groups    bool

	task    *shardTask
	out     io.Writer // nil when only the digest is wanted
	rows    int       // of the shard, or its samples
	waiting int       // rows that are not yet in a batch
}

func newShardMaker(list *List) (m *shardMaker, err error) {
	m = &shardMaker{
		converter: newConverter(list.columns.saved, list.config.InputEncoding), cells: list.newCellReader(),
		hash: xxh3.New(), keys: row.NewKeys(list.config.OOMShardCount, list.config.NumberSamplePerShard),
	}
	m.keepsKeys = list.keepsKeys()
	m.groups = list.config.GroupRows
	m.encoder, err = column.NewEncoder(list.schema)
	return m, err
}

func (m *shardMaker) begin(task *shardTask, out io.Writer) {
	m.task, m.out, m.rows = task, out, 0
	m.flaws, m.form = task.flaws, task.form
	m.hash.Reset()
	m.keys.Begin(task.id)
	if out != nil {
		m.encoder.Begin(out)
	}
}

func (m *shardMaker) addPart(p part) (err error) {
	defer m.damaged(&err)
	addCells := m.addCells
	for row := p.from; row < p.to; row++ {
		m.row = m.task.firstRow + int64(m.rows)
		switch {
		case m.groups:
			err = m.addSample(p.Columns[0].(*array.Binary).Value(row))
		case m.form == column.Packed:
			err = m.addPacked(p.Columns[0].(*array.Binary).Value(row))
		default:
			err = m.cells.read(p.Batch, row, m.form, addCells)
		}
		if err != nil {
			return err
		}
		m.rows++
	}
	return nil
}

func (m *shardMaker) endRow() error {
	size := 0
	for _, builder := range m.builders {
		size += builder.Size()
	}
	m.waiting++
	if m.waiting == batchRows || size > batchBytes {
		return m.flush()
	}
	return nil
}

func (m *shardMaker) addCells(cells []column.Cell) error {
	for i, c := range m.columns {
		if c.role == roleKey {
			text, _ := cells[c.from].Text()
			m.builders[i].AppendString(m.makeKey(c, text))
		} else {
			m.add(i, cells)
		}
	}
	if m.misfit != nil {
		return m.misfit
	}
	return m.endRow()
}

// addPacked takes a row that the chooser has converted.
func (m *shardMaker) addPacked(packed []byte) error {
	for i, c := range m.columns {
		if c.role == roleKey {
			var text []byte
			text, packed = column.UnpackText(packed)
			m.builders[i].AppendString(m.makeKey(c, text))
		} else {
			packed = m.builders[i].Unpack(packed)
		}
	}
	return m.endRow()
}

// makeKey returns one that is valid until the next call.
func (m *shardMaker) makeKey(c *listColumn, text []byte) []byte {
	switch {
	case m.keepsKeys:
		return []byte(m.keptKey(string(text)))
	case c.wanted.Name == "": // grouped rows need theirs in the plan
		return []byte(m.keys.Computed(m.rows))
	}
	key, trouble := m.keys.Make(bytes.TrimSpace(text), m.rows)
	if trouble != "" {
		m.flaw(flawKey, "the key %.40q %s, so the sample is named %s", text, trouble, key)
	}
	return key
}

func (m *shardMaker) flush() (err error) {
	for _, builder := range m.builders {
		for data := range builder.Bytes() {
			_, _ = m.hash.Write(data) // it cannot fail
		}
		builder.ReplaceCuts()
	}
	if m.waiting > 0 && m.out != nil {
		err = m.encoder.Batch(m.builders)
	}
	m.reset()
	m.waiting = 0
	return err
}

// end finishes the shard, and returns the digest of its rows.
func (m *shardMaker) end() (digest uint64, err error) {
	err = m.flush()
	if err == nil && m.out != nil {
		err = m.encoder.End()
	}
	return m.hash.Sum64(), err
}
