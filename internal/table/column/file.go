package column

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/klauspost/compress/zstd"
)

// Numbers from Arrow's Schema.fbs, Message.fbs and File.fbs.
const (
	magic         = "ARROW1"
	versionV5     = 4
	headerBatch   = 3
	codecZstd     = 1
	slotHeader    = 2 // of Message
	slotKeyValues = 4 // of Footer
)

// rowsKey names the row count in the footer's custom metadata.
const rowsKey = "rows"

// An Encoder writes zstd Arrow IPC files of one schema, one after another.
//
// Arrow's own writer sets up a compressor with a 16 MiB window for each file,
// and takes no level. Framing the batches here avoids both.
type Encoder struct {
	schema     []byte // the schema's message, framed
	compressor *zstd.Encoder
	flat       *flatbuffers.Builder
	body       []byte

	out          io.Writer
	offset, rows int64
	blocks       [][3]int64 // each batch's offset, header length and body length
	err          error
}

// NewEncoder returns an encoder for a schema of Plain types.
func NewEncoder(schema *arrow.Schema) (*Encoder, error) {
	var stream bytes.Buffer
	if err := ipc.NewWriter(&stream, ipc.WithSchema(schema)).Close(); err != nil {
		return nil, err
	}
	// Huffman coding of all literals is what shrinks offsets and floats.
	compressor, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(1<<18), zstd.WithLowerEncoderMem(true), zstd.WithAllLitEntropyCompression(true))
	message := stream.Bytes()[:8+binary.LittleEndian.Uint32(stream.Bytes()[4:])]
	return &Encoder{schema: message, compressor: compressor, flat: flatbuffers.NewBuilder(1024)}, err
}

// Begin starts a file. A failed write shows in a later call.
func (e *Encoder) Begin(out io.Writer) {
	e.out, e.offset, e.rows, e.blocks, e.err = out, 0, 0, e.blocks[:0], nil
	e.write(padded([]byte(magic)))
	e.write(e.schema)
}

func (e *Encoder) write(data []byte) {
	if e.err == nil {
		_, e.err = e.out.Write(data)
		e.offset += int64(len(data))
	}
}

func padded(data []byte) []byte { return append(data, make([]byte, -len(data)&7)...) }

// frame is what precedes a message of some length; 0 ends the messages.
func frame(length int) []byte {
	return binary.LittleEndian.AppendUint32([]byte{0xff, 0xff, 0xff, 0xff}, uint32(length))
}

// Batch writes columns of equal length as one record batch.
func (e *Encoder) Batch(columns []*Builder) error {
	var nodes, buffers []int64 // pairs of length and nulls, and of offset and length
	e.body = e.body[:0]
	for _, column := range columns {
		for _, node := range column.nodes {
			nodes = append(nodes, int64(node.n), int64(node.nulls))
			for _, buffer := range node.buffers() {
				start := len(e.body)
				if len(buffer) > 0 {
					e.body = e.compressor.EncodeAll(buffer, binary.LittleEndian.AppendUint64(e.body, uint64(len(buffer))))
				}
				buffers = append(buffers, int64(start), int64(len(e.body)-start))
				e.body = padded(e.body)
			}
		}
	}
	header := padded(e.batchHeader(int64(columns[0].n), nodes, buffers))
	e.blocks = append(e.blocks, [3]int64{e.offset, int64(8 + len(header)), int64(len(e.body))})
	e.rows += int64(columns[0].n)
	e.write(frame(len(header)))
	e.write(header)
	e.write(e.body)
	return e.err
}

// structs adds a vector of structs that each take so many 64-bit words.
func (e *Encoder) structs(words []int64, each int) flatbuffers.UOffsetT {
	e.flat.StartVector(8*each, len(words)/each, 8)
	for _, word := range slices.Backward(words) {
		e.flat.PrependInt64(word)
	}
	return e.flat.EndVector(len(words) / each)
}

func (e *Encoder) batchHeader(rows int64, nodes, buffers []int64) []byte {
	b := e.flat
	b.Reset()
	nodesAt, buffersAt := e.structs(nodes, 2), e.structs(buffers, 2)
	b.StartObject(2)
	b.PrependInt8Slot(0, codecZstd, 0)
	compression := b.EndObject()
	b.StartObject(4)
	b.PrependInt64Slot(0, rows, 0)
	b.PrependUOffsetTSlot(1, nodesAt, 0)
	b.PrependUOffsetTSlot(2, buffersAt, 0)
	b.PrependUOffsetTSlot(3, compression, 0)
	batch := b.EndObject()
	b.StartObject(4)
	b.PrependInt64Slot(3, int64(len(e.body)), 0)
	b.PrependUOffsetTSlot(slotHeader, batch, 0)
	b.PrependInt16Slot(0, versionV5, 0)
	b.PrependByteSlot(1, headerBatch, 0)
	b.Finish(b.EndObject())
	return b.FinishedBytes()
}

func root(data []byte) flatbuffers.Table {
	return flatbuffers.Table{Bytes: data, Pos: flatbuffers.GetUOffsetT(data)}
}

// slot returns where a table's field lies, from the start of the table.
func slot(table flatbuffers.Table, n flatbuffers.VOffsetT) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(table.Offset(4 + 2*n))
}

// End writes the footer.
func (e *Encoder) End() error {
	b := e.flat
	b.Reset()
	// Offsets in a flatbuffer are relative, so the schema's message can lie in
	// the footer whole, with the footer pointing at the table inside it.
	message := root(e.schema[8:])
	b.CreateByteVector(message.Bytes)
	schema := flatbuffers.UOffsetT(len(message.Bytes)) - message.Indirect(message.Pos+slot(message, slotHeader))

	var words []int64
	for _, block := range e.blocks {
		words = append(words, block[:]...)
	}
	dictionaries, batches := e.structs(nil, 3), e.structs(words, 3)
	key, value := b.CreateString(rowsKey), b.CreateString(strconv.FormatInt(e.rows, 10))
	b.StartObject(2)
	b.PrependUOffsetTSlot(0, key, 0)
	b.PrependUOffsetTSlot(1, value, 0)
	keyValues := b.CreateVectorOfTables([]flatbuffers.UOffsetT{b.EndObject()})
	b.StartObject(5)
	b.PrependUOffsetTSlot(slotKeyValues, keyValues, 0)
	b.PrependUOffsetTSlot(3, batches, 0)
	b.PrependUOffsetTSlot(2, dictionaries, 0)
	b.PrependUOffsetTSlot(1, schema, 0)
	b.PrependInt16Slot(0, versionV5, 0)
	b.Finish(b.EndObject())

	e.write(frame(0))
	e.write(b.FinishedBytes())
	e.write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(b.FinishedBytes()))), magic...))
	return e.err
}

// Rows returns the count that an Encoder left in the footer of a file that
// Arrow has opened. Like Arrow, it panics on some damage.
func Rows(file io.ReaderAt, size int64) (int, error) {
	var length [4]byte
	end := size - int64(len(length)+len(magic))
	if _, err := file.ReadAt(length[:], end); err != nil {
		return 0, err
	}
	data := make([]byte, binary.LittleEndian.Uint32(length[:]))
	if _, err := file.ReadAt(data, end-int64(len(data))); err != nil {
		return 0, err
	}
	footer := root(data)
	if at := slot(footer, slotKeyValues); at != 0 {
		for i := range footer.VectorLen(at) {
			pair := flatbuffers.Table{Bytes: data, Pos: footer.Indirect(footer.Vector(at) + 4*flatbuffers.UOffsetT(i))}
			if pair.String(pair.Pos+slot(pair, 0)) == rowsKey {
				return strconv.Atoi(pair.String(pair.Pos + slot(pair, 1)))
			}
		}
	}
	return 0, errors.New("its footer has no row count")
}
