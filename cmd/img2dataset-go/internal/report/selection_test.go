package report

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// addScored adds a shard with a list's score, more columns than are shown, and a stage's columns.
func addScored(t *testing.T, d *writer.Dataset, id int) {
	fields := []arrow.Field{{Name: "score", Type: arrow.PrimitiveTypes.Float32, Nullable: true}}
	for i := range maxNumbers {
		fields = append(fields, arrow.Field{Name: fmt.Sprint("n", i), Type: arrow.PrimitiveTypes.Int8, Nullable: true})
	}
	schema := arrow.NewSchema(append(fields, arrow.Field{Name: "url", Type: arrow.BinaryTypes.String}), nil)
	const rows = `[{"score": 0.1, "url": "a"}, {"score": 0.7, "url": "b"}, {"url": "c"}, {"score": 1, "url": "http://rare.test/<b>"}, {"url": "http://private.test"}]`
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(rows))
	check(t, err)
	_, err = d.Commit(t.Context(), writer.Shard{
		ID: id, Pass: 1, Schema: schema, Records: func(yield func(arrow.Record, error) bool) { yield(record, nil) },
		Layout: shardfile.Layout{Format: "webdataset", EncodeFormat: "jpg", ShardDigits: 5, RowsPerShard: 10, StageColumns: "bucket:string,sharpness:float64"},
		Outcome: func(row int) (writer.Outcome, error) {
			if row >= 3 {
				return writer.Outcome{Status: writer.FailedToDownload, Error: []string{"too rare", "removed by URL"}[row-3]}, nil
			}
			o := outcomeOf(0)
			o.Set("bucket", []string{"576x448", "512x512"}[row%2])
			o.Set("sharpness", 100*float64(row))
			return o, nil
		},
	})
	check(t, err)
}

func TestColumnsAndBuckets(t *testing.T) {
	d := recipe{}.run(t)
	addScored(t, d, 0)
	got := sections(t, render(t, d, 1))
	wantText(t, got, map[string]string{"buckets": "in the whole dataset. 576x448 2 66.7% 512x512 1 33.3%"})
	for _, want := range []string{
		"sharpness From 0 to 200, with the median 100.", "n0 No value: 3 (100.0%).", "not shown: 6.",
		"score From 0.1 to 0.7, with the median 0.7. No value: 1 (33.3%). Value This or more Pictures Of all 0.1 66.7% 1 33.3% 0.7 33.3% 1 33.3%",
	} {
		wantText(t, got, map[string]string{"numbers": want})
	}
}

func TestWhatIsRareIsFoundOutsideTheSample(t *testing.T) {
	d := recipe{"webdataset", 1, 10, ""}.run(t)
	all := newTotals()
	const shards = maxSurveyShards + 20
	for id := range shards {
		all.add(writer.ShardName{ID: id}, writer.Stats{Count: 10}, nil)
	}
	unsampled := map[int]bool{}
	for id := 1; id < shards; id++ {
		unsampled[id] = true
	}
	for _, shard := range all.sample(maxSurveyRows) {
		delete(unsampled, shard.name.ID)
	}
	hasRare := false
	for id := 1; id < shards; id++ {
		if unsampled[id] && !hasRare {
			addScored(t, d, id)
			hasRare = true
			continue
		}
		for _, suffix := range []string{".tar", ".parquet", "_stats.json"} {
			check(t, os.Link(filepath.Join(d.Location(), "00000"+suffix), filepath.Join(d.Location(), fmt.Sprintf("%05d%s", id, suffix))))
		}
	}
	where := func(conditions ...string) map[string]string {
		var page bytes.Buffer
		check(t, Write(t.Context(), d, &page, Options{Where: conditions, Samples: 3}))
		if strings.Contains(page.String(), "private.test") {
			t.Error("the page has the URL of a removed row")
		}
		return sections(t, page.Bytes())
	}
	got := where("url != '<i>'", "len(url) < 25 and url != 'a'")
	wantText(t, got, map[string]string{"causes": "too rare 1 <0.1% http://rare.test/<b>", "buckets": ""})
	wantText(t, got, map[string]string{"sheet": "url != '<i>' len(url) < 25 and url != 'a' This selects 279 of 2,755 rows (10.1%). Of those, 277 gave a picture; here are 3,"})

	sheet := where("score > 0.5")["sheet"]
	if !strings.Contains(sheet, "2 of 5 rows") || !strings.Contains(sheet, "275 shards could not be tested") || strings.Count(sheet, "▣") != 1 {
		t.Errorf("the sheet is %q", sheet)
	}
	err := Write(t.Context(), d, &bytes.Buffer{}, Options{Where: []string{"scroe > 0.5"}})
	if err == nil || !strings.Contains(err.Error(), `--where: there is no column "scroe", but only`) {
		t.Errorf("an unknown column gave %v", err)
	}
}

func TestBinsSuitTheValues(t *testing.T) {
	for want, value := range map[string]func(share float64) float64{
		"under 0.22|0.22 to 0.24|0.24 to 0.26|0.26 to 0.28|0.28 to 0.3|0.3 to": func(x float64) float64 { return 0.2 + x/5 },
		"under 2|2 to 5|5 to 10|10 to 20|20 to 50|50 to 100|100 to 200|200 to": func(x float64) float64 { return math.Pow(20_000, x) },
		"under -80|-80 to -60|": func(x float64) float64 { return 200*x - 100 },
		"under 2|2 to 5|":       func(x float64) float64 { return max(0, math.Round(1000*x)-900) * 1.5 },
		"or more":               func(x float64) float64 { return (2*x - 1) * math.MaxFloat64 },
	} {
		var column numberColumn
		for i := range 1000 {
			column.values = append(column.values, value(float64(i)/1000))
		}
		var labels []string
		counted := 0
		for _, b := range column.Distribution(1000).Bars {
			labels = append(labels, b.Label)
			if b.AtLeast != 1000-counted {
				t.Errorf("%d are in %q or above, after %d", b.AtLeast, b.Label, counted)
			}
			counted += b.Count
		}
		if got := strings.Join(labels, "|"); !strings.Contains(got, want) || counted != 1000 || len(labels) > 20 {
			t.Errorf("%d values are in %s, want %s", counted, got, want)
		}
	}
}
