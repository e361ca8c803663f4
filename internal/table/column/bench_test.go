package column

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// BenchmarkFileBesideArrow writes a shard of ten batches of URLs and captions.
func BenchmarkFileBesideArrow(b *testing.B) {
	const batches, rows = 10, 1000
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	schema := arrow.NewSchema([]arrow.Field{{Name: "url", Type: arrow.BinaryTypes.String}, {Name: "caption", Type: arrow.BinaryTypes.String}}, nil)
	theirs := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	ours := []*Builder{NewBuilder(arrow.BinaryTypes.String), NewBuilder(arrow.BinaryTypes.String)}
	random := rand.New(rand.NewPCG(1, 1))
	for range rows {
		url := fmt.Sprintf("https://img%d.example.com/uploads/%x/%x.jpg", random.IntN(5000), random.Uint64(), random.Uint64())
		caption := fmt.Sprintf("A photograph of item %d in the style of %x, for sale", random.Uint32(), random.Uint32())
		for i, text := range []string{url, caption} {
			theirs.Field(i).(*array.StringBuilder).Append(text)
			ours[i].AppendBytes([]byte(text))
		}
	}
	record := theirs.NewRecord()

	b.Run("ours", func(b *testing.B) {
		encoder, err := NewEncoder(schema)
		check(err)
		for b.Loop() {
			encoder.Begin(&countingSink{})
			for range batches {
				check(encoder.Batch(ours))
			}
			check(encoder.End())
		}
	})
	b.Run("arrow", func(b *testing.B) {
		for b.Loop() {
			file, err := ipc.NewFileWriter(&countingSink{}, ipc.WithSchema(schema), ipc.WithZstd())
			check(err)
			for range batches {
				check(file.Write(record))
			}
			check(file.Close())
		}
	})
}

// countingSink answers the one Seek that Arrow makes, for where it is.
type countingSink struct{ written int64 }

func (s *countingSink) Seek(int64, int) (int64, error) { return s.written, nil }

func (s *countingSink) Write(data []byte) (int, error) {
	s.written += int64(len(data))
	return len(data), nil
}
