package writer

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// The table takes a quarter of a millisecond to make, so not at start-up.
var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli()) }

func hexSum(data []byte) string { return fmt.Sprintf("%08x", checksum(data)) }

// A digester is a Digest in the making.
type digester struct {
	size int64
	crc  uint32
}

func (g *digester) Write(p []byte) (int, error) {
	g.size += int64(len(p))
	g.crc = crc32.Update(g.crc, castagnoli(), p)
	return len(p), nil
}

// addMember counts a file of a folder. The order does not matter.
func (g *digester) addMember(name string, data []byte) {
	g.size += int64(len(data))
	g.crc += crc32.Update(checksum([]byte(name)), castagnoli(), data)
}

func (g *digester) digest() shardfile.Digest {
	return shardfile.Digest{Size: g.size, CRC32C: fmt.Sprintf("%08x", g.crc)}
}

func digestOf(data []byte) shardfile.Digest {
	return shardfile.Digest{Size: int64(len(data)), CRC32C: hexSum(data)}
}

// readBuffer is large enough that a file server sees few calls.
const readBuffer = 256 << 10

// measure reads a whole file.
func (d *Dataset) measure(ctx context.Context, name string) (shardfile.Digest, error) {
	file, err := d.openWatched(ctx, name)
	if err != nil {
		return shardfile.Digest{}, err
	}
	defer file.Close() //nolint:errcheck // only read
	var sum digester
	_, err = io.CopyBuffer(&sum, file, make([]byte, readBuffer))
	return sum.digest(), file.explain(err)
}
