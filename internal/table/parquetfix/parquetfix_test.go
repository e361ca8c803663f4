package parquetfix

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/schema"
	"github.com/pierrec/lz4/v4"
)

// Files from pyarrow, in every codec and encoding, are read in prepare's tests.
// It cannot write Hadoop's framing.
func TestOlderLZ4WithAndWithoutFrames(t *testing.T) {
	text := bytes.Repeat([]byte("http://host.test/"), 50)
	block := make([]byte, lz4.CompressBlockBound(len(text)))
	n, err := lz4.CompressBlock(text, block, nil)
	if err != nil {
		t.Fatal(err)
	}
	frame := append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(text))), uint32(n)), block[:n]...)
	for copies, packed := range map[int][]byte{1: block[:n], 2: bytes.Repeat(frame, 2)} {
		if got := (lz4Codec{hadoop: true}).Decode(make([]byte, copies*len(text)), packed); !bytes.Equal(got, bytes.Repeat(text, copies)) {
			t.Errorf("%d blocks gave %q", copies, got)
		}
	}
}

func TestArrowsOwnLZ4IsLeftAlone(t *testing.T) {
	column := schema.NewInt32Node("n", parquet.Repetitions.Required, -1)
	root := schema.MustGroup(schema.NewGroupNode("schema", parquet.Repetitions.Required, schema.FieldList{column}, -1))
	for _, codec := range []compress.Compression{lz4Older, lz4Raw} {
		properties := parquet.NewWriterProperties(parquet.WithCompression(codec))
		writer := file.NewParquetWriter(new(bytes.Buffer), root, file.WithWriterProps(properties))
		_, err := writer.AppendRowGroup().NextColumn()
		if want := "compression for " + codec.String() + " unimplemented"; err == nil || err.Error() != want {
			t.Errorf("writing %s gave %v, want Arrow's own %q", codec, err, want)
		}
	}
}

func TestAPageWithTooFewLevelsIsRefused(t *testing.T) {
	for runs, want := range map[string]bool{
		"\x28\x01":             true,  // 20 alike
		"\x26\x01":             false, // 19
		"\x08\x01\x05\xff\xff": true,  // 4 alike, and 16 in two bytes
		"\x08\x01\x05\xff":     false,
		"\x00\x01\x28\x01":     false, // Arrow stops at a run of none
	} {
		data := append(binary.LittleEndian.AppendUint32(nil, uint32(len(runs))), runs...)
		page := file.NewDataPageV1(memory.NewBufferBytes(data), 20, plain, parquet.Encodings.RLE, parquet.Encodings.RLE, 0)
		if got := hasAllLevels(page); got != want {
			t.Errorf("%q gave %v", runs, got)
		}
	}
}

func FuzzDeltasStayBounded(f *testing.F) {
	f.Add([]byte{128, 1, 4, 3, 14, 3, 2, 0, 0, 0, 0xc, 0, 0, 0, 0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		defer func() {
			cause := recover()
			if err, _ := cause.(error); cause != nil && !errors.Is(err, errDeltas) {
				panic(cause)
			}
		}()
		if out := appendSums(nil, data, 1000); len(out) > 8000 || len(out)%8 != 0 {
			t.Errorf("%d bytes for at most 1000 values", len(out))
		}
	})
}
