//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
)

// A listShape is how one file of a list differs from another.
type listShape struct {
	seed    uint64
	rows    int  // or 0 for parquetRows
	repeats bool // a tenth of its URLs came a while before
	third   bool // only every third row is written
}

// writeParquet makes a list shaped like LAION's, in one Snappy row group, unless it is there.
func writeParquet(path string, shape listShape) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	random := rand.New(rand.NewPCG(3, shape.seed))
	vocabulary := make([]string, 30_000)
	for i := range vocabulary {
		for range 3 + random.IntN(7) {
			vocabulary[i] += string(rune('a' + random.IntN(26)))
		}
	}
	common := rand.NewZipf(random, 1.1, 2, uint64(len(vocabulary)-1))
	words := func(n int, between string) string {
		picked := make([]string, n)
		for i := range picked {
			picked[i] = vocabulary[common.Uint64()]
		}
		return strings.Join(picked, between)
	}
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "URL", Type: arrow.BinaryTypes.String, Nullable: true}, {Name: "TEXT", Type: arrow.BinaryTypes.String, Nullable: true},
		{Name: "similarity", Type: arrow.PrimitiveTypes.Float64, Nullable: true}, {Name: "hash", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
	}, nil)
	file, err := os.Create(path + ".part")
	if err != nil {
		return err
	}
	out, err := pqarrow.NewFileWriter(schema, file,
		parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy), parquet.WithMaxRowGroupLength(math.MaxInt32)), pqarrow.DefaultWriterProps())
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	rows := cmp.Or(shape.rows, parquetRows)
	var recent [99_991]string
	for row := 1; row <= rows && err == nil; row++ {
		url := fmt.Sprintf("https://%s.example/%s/%x/%s.jpg", words(2, "."), words(2, "/"), random.Uint64(), words(4, "-"))
		text, similarity, hash := words(3+random.IntN(14), " "), random.Float32(), random.Int64()
		if shape.repeats && row%10 == 0 {
			url = cmp.Or(recent[row%len(recent)], url)
		}
		recent[row%len(recent)] = url
		if !shape.third || row%3 == 0 {
			builder.Field(0).(*array.StringBuilder).Append(url)
			builder.Field(1).(*array.StringBuilder).Append(text)
			builder.Field(2).(*array.Float64Builder).Append(float64(similarity))
			builder.Field(3).(*array.Int64Builder).Append(hash)
		}
		if row%10_000 == 0 {
			err = out.WriteBuffered(builder.NewRecord())
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(out.Close(), os.Rename(file.Name(), path))
}
