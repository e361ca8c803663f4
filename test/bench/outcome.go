//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

const causesShown = 4

// An outcome is how a trial went.
type outcome struct {
	usage
	list     list
	exitCode int

	// As the web saw it.
	requests, refusals int64
	sent               int // live rows

	// As the finished shards tell it.
	fetched int // live rows with a picture
	lost    int // live rows with a cause that a retry does not take
	causes  map[string]int
}

// read counts the rows of the finished shards.
func (o *outcome) read(dataset string) error {
	o.causes = map[string]int{}
	alive := map[string]bool{}
	for i, isAlive := range o.list.alive {
		alive[caption(i)] = isAlive
	}
	const statsSuffix = "_stats.json"
	finished, err := filepath.Glob(filepath.Join(dataset, "*"+statsSuffix))
	if err != nil {
		return err
	}
	for _, stats := range finished {
		path := strings.TrimSuffix(stats, statsSuffix) + ".parquet"
		err := eachCause(path, func(caption, cause string) { o.count(alive[caption], cause) })
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func (o *outcome) count(alive bool, cause string) {
	if cause != "" {
		o.causes[cause]++
	}
	switch {
	case !alive:
	case cause == "":
		o.fetched++
	case !row.Explain(cause).Retryable:
		o.lost++
	}
}

// eachCause visits the rows of a shard's metadata. A success has no cause.
func eachCause(path string, visit func(caption, cause string)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	table, err := pqarrow.ReadTable(context.Background(), file, nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	defer table.Release()
	records := array.NewTableReader(table, 0)
	defer records.Release()
	for records.Next() {
		column := func(name string) *array.String {
			return records.Record().Column(table.Schema().FieldIndices(name)[0]).(*array.String)
		}
		captions := column("caption")
		causes := column("error_message")
		for i := range captions.Len() {
			visit(captions.Value(i), causes.Value(i))
		}
	}
	return nil
}

func (o outcome) String() string {
	ending := fmt.Sprintf("%.1f s, %.0f s of CPU, exit %d", o.wall, o.cpu, o.exitCode)
	if o.cutOff {
		ending = fmt.Sprintf("cut off at %.0f s with %s of live rows sent", o.wall, o.ofLive(o.sent))
	}
	parts := []string{
		ending,
		o.ofLive(o.fetched) + " of live rows saved",
		fmt.Sprintf("%d lost for good", o.lost),
		fmt.Sprintf("%.2f requests and %.2f refusals a row", o.perRow(o.requests), o.perRow(o.refusals)),
	}
	return strings.Join(parts, ", ") + o.topCauses()
}

func (o outcome) ofLive(n int) string {
	return fmt.Sprintf("%.2f%%", 100*float64(n)/float64(o.list.live))
}

func (o outcome) perRow(n int64) float64 { return float64(n) / float64(o.list.rows) }

func (o outcome) topCauses() string {
	causes := slices.SortedFunc(maps.Keys(o.causes), func(a, b string) int {
		return cmp.Or(o.causes[b]-o.causes[a], cmp.Compare(a, b))
	})
	var text strings.Builder
	for _, cause := range causes[:min(len(causes), causesShown)] {
		fmt.Fprintf(&text, "; %d %.50s", o.causes[cause], cause)
	}
	return text.String()
}
