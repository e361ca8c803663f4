package parquetfix

import (
	"encoding/binary"

	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/pierrec/lz4/v4"
)

// lz4Raw is Parquet's number for LZ4_RAW, which pyarrow writes for "lz4".
const lz4Raw compress.Compression = 7

// Arrow's table of codecs has no lock, so it may only change at start-up.
func init() {
	compress.RegisterCodec(lz4Raw, lz4Codec{})
	compress.RegisterCodec(compress.Codecs.Lz4, lz4Codec{hadoop: true})
}

// lz4Codec only decodes, and panics on damage as Arrow's own codecs do.
type lz4Codec struct {
	compress.Codec
	hadoop bool
}

func (c lz4Codec) Decode(dst, src []byte) []byte {
	// Writers disagree on whether the older LZ4 has Hadoop's framing.
	if len(dst) == 0 || c.hadoop && decodeHadoop(dst, src) {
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
		if src = src[8:]; plain > len(dst) || packed > len(src) {
			return false
		}
		if n, err := lz4.UncompressBlock(src[:packed], dst[:plain]); err != nil || n != plain {
			return false
		}
		dst, src = dst[plain:], src[packed:]
	}
	return len(dst) == 0 && len(src) == 0
}
