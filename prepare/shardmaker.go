package prepare

import (
	"bytes"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// batchRows and batchBytes bound a record batch of a shard, which is what a
// worker holds of it at a time.
const batchRows, batchBytes = 1024, 4 << 20

// A shardMaker turns a list's cells into shards, one after another.
type shardMaker struct {
	converter
	columns   []*column.Builder // those of the builders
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
	m = &shardMaker{cells: list.newCellReader(), hash: xxh3.New(), keepsKeys: list.keepsKeys(), groups: list.config.GroupRows}
	m.keys = row.NewKeys(list.config.OOMShardCount, list.config.NumberSamplePerShard)
	m.encoding = list.config.InputEncoding
	for _, b := range m.build(list.columns.saved...) {
		m.columns = append(m.columns, b.values)
	}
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

func (m *shardMaker) endRow() error {
	size := 0
	for _, values := range m.columns {
		size += values.Size()
	}
	m.waiting++
	if m.waiting == batchRows || size > batchBytes {
		return m.flush()
	}
	return nil
}

// addPacked takes a row that the chooser has converted.
func (m *shardMaker) addPacked(packed []byte) error {
	for _, b := range m.builders {
		if b.role == roleKey {
			var text []byte
			text, packed = column.UnpackText(packed)
			b.values.AppendString(m.makeKey(b, text))
		} else {
			packed = b.values.Unpack(packed)
		}
	}
	return m.endRow()
}

// makeKey returns one that is valid until the next call.
func (m *shardMaker) makeKey(b builder, text []byte) []byte {
	switch {
	case m.keepsKeys:
		return []byte(m.keptKey(string(text)))
	case b.wanted.Name == "": // grouped rows need theirs in the plan
		return []byte(m.keys.Computed(m.rows))
	}
	key, trouble := m.keys.Make(bytes.TrimSpace(text), m.rows)
	if trouble != "" {
		m.flaw(flawKey, "the key %.40q %s, so the sample is named %s", text, trouble, key)
	}
	return key
}

func (m *shardMaker) flush() (err error) {
	for _, values := range m.columns {
		values.Digest(m.hash)
		values.ReplaceCuts()
	}
	if m.waiting > 0 && m.out != nil {
		err = m.encoder.Batch(m.columns)
	}
	m.builders.reset()
	m.waiting = 0
	return err
}
