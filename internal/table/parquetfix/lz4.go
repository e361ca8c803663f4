package parquetfix

import (
	"encoding/binary"

	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/pierrec/lz4/v4"
)

// Parquet's numbers for LZ4 and for LZ4_RAW, which pyarrow writes for "lz4".
const (
	lz4Older = 5
	lz4Raw   = 7
)

// Arrow has one table of codecs for the whole program. Our decoders stand in it
// under numbers that Parquet does not use, so that a program that imports this
// package finds LZ4 as it would without it.
const (
	privateLZ4Older = 0x69326405
	privateLZ4Raw   = 0x69326407
)

// The table has no lock, so it may only change at start-up.
func init() {
	compress.RegisterCodec(privateLZ4Raw, lz4Codec{})
	compress.RegisterCodec(privateLZ4Older, lz4Codec{hadoop: true})
}

// useOurLZ4 points the LZ4 columns of a footer in memory at our decoders.
func useOurLZ4(footer *metadata.FileMetaData) {
	for _, group := range footer.RowGroups {
		for _, chunk := range group.Columns {
			if chunk.MetaData == nil { // it is encrypted
				continue
			}
			switch chunk.MetaData.Codec {
			case lz4Older:
				chunk.MetaData.Codec = privateLZ4Older
			case lz4Raw:
				chunk.MetaData.Codec = privateLZ4Raw
			}
		}
	}
}

// lz4Codec only decodes, and panics on damage as Arrow's own codecs do.
type lz4Codec struct {
	compress.Codec
	hadoop bool
}

func (c lz4Codec) Decode(dst, src []byte) []byte {
	// Writers disagree on whether the older LZ4 has Hadoop's framing.
	isFramed := c.hadoop && len(dst) > 0 && decodeHadoop(dst, src)
	if isFramed || len(dst) == 0 {
		return dst
	}
	n, err := lz4.UncompressBlock(src, dst)
	if err != nil {
		panic(err)
	}
	return dst[:n]
}

// decodeHadoop reports whether src is a run of blocks, each after its plain and
// packed sizes, that fills dst exactly.
func decodeHadoop(dst, src []byte) bool {
	for len(src) >= 8 {
		plain, packed := int(binary.BigEndian.Uint32(src)), int(binary.BigEndian.Uint32(src[4:]))
		src = src[8:]
		if plain > len(dst) || packed > len(src) {
			return false
		}
		if n, err := lz4.UncompressBlock(src[:packed], dst[:plain]); err != nil || n != plain {
			return false
		}
		dst, src = dst[plain:], src[packed:]
	}
	return len(dst) == 0 && len(src) == 0
}
