package writer

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// groupedStems are the rows of groupedShard. By testOutcome, b.0 has the only picture of its sample and c has none.
var groupedStems = []string{"a.0", "a.1", "a.3", "c.0", "b.0", "d.1", "d.2", "d.10", "d.11"}

var groupFormats = []string{webdatasetFormat, filesFormat, parquetFormat}

func groupedShard(format string) Shard {
	number, text := arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		nullable("positions", number), nullable("position", number), nullable("caption", text), nullable("url", text), nullable("key", text),
	}, nil))
	for _, stem := range groupedStems {
		key, position, _ := strings.Cut(stem, ".")
		for i, cell := range []string{"12", position, "text of " + key, "http://host.test/" + stem, key} {
			if err := b.Field(i).AppendValueFromString(cell); err != nil {
				panic(err)
			}
		}
	}
	record := b.NewRecord()
	shard := shardOf(format, record, "a")
	shard.Records = inBatches(record, 2)
	shard.Layout.GroupRows, shard.Layout.RowsPerShard = true, 4
	return shard
}

func TestGroupedSamplesHaveTheirTextOnce(t *testing.T) {
	d := onDisk(t)
	stats := commit(t, d, groupedShard(filesFormat))
	if stats.Samples != 3 || stats.Successes != 5 || stats.Positions != 11 || stats.FormatVersion != 2 {
		t.Errorf("the stats are %+v", stats)
	}
	files := snapshot(t, d, "00002")
	want := strings.Fields("a.0.jpg a.3.jpg a.json a.txt b.0.jpg b.json b.txt d.1.jpg d.10.jpg d.json d.txt metadata.jsonl")
	if got := strings.Fields(strings.ReplaceAll(strings.Join(names(files), " "), "00002/", "")); !slices.Equal(got, want) {
		t.Fatalf("the files are %q, want %q", got, want)
	}
	var sample struct {
		Key, Caption string
		Positions    int
		Pictures     []struct {
			Position    int
			URL, Status string
		}
	}
	check(t, json.Unmarshal([]byte(files["00002/a.json"]), &sample))
	const wantJSON = "{a text of a 12 [{0 http://host.test/a.0 success} {1 http://host.test/a.1 failed_to_download} {3 http://host.test/a.3 success}]}"
	if got := fmt.Sprint(sample); got != wantJSON || files["00002/a.txt"] != "text of a" {
		t.Errorf("sample a is %s with the text %q", got, files["00002/a.txt"])
	}
}

func TestGroupedShardIsReadRewrittenAndCleared(t *testing.T) {
	for _, format := range groupFormats {
		d, shard := onDisk(t), groupedShard(format)
		commit(t, d, shard)
		wantSound(t, d)
		stored := read(t, d, true)
		for _, index := range []int{7, 0, 2, 4} {
			if got := must(stored.Outcome(index)); string(got.Image) != string(testOutcome(index, "a").Image) {
				t.Errorf("%s: row %d has the picture %.20q", format, index, got.Image)
			}
		}
		shard.Outcome = func(index int) (Outcome, error) {
			if index < 3 {
				return row.Removed(Outcome{}, row.Scrubbed(row.CauseRemovedKey)), nil
			}
			return testOutcome(index, "a"), nil
		}
		want := cleanRun(t, shard)
		shard.Pass, shard.Schema, shard.Records = 2, stored.Schema, stored.Records
		commit(t, d, shard)
		wantSound(t, d)
		wantSame(t, content(t, d), want)
		check(t, d.Clear(t.Context()))
		wantSame(t, snapshot(t, d, ""), nil)
	}
}

func TestGroupedShardIsRepaired(t *testing.T) {
	blows := []blow{{victimStats: gone}, {victimStats: "{"}, {victimMetadata: gone}, {victimMetadata: gone, victimStats: "{"}}
	for _, format := range []string{webdatasetFormat, filesFormat} {
		for _, b := range blows {
			for _, withList := range []bool{true, false} {
				v := &victim{Dataset: onDisk(t), shard: groupedShard(format)}
				v.shard.Outcome = func(index int) (Outcome, error) {
					o := testOutcome(index, "a")
					if o.Status == Success {
						o.Image = noise(index, 900)
					}
					return o, nil
				}
				commit(t, v.Dataset, v.shard)
				want := content(t, v.Dataset)
				v.strike(t, b)
				v.repair(t, v.salvage(t, withList), true)
				got := content(t, v.Dataset)
				if !withList { // nothing tells of sample c
					got[victimMetadata] = want[victimMetadata]
				}
				wantSame(t, got, want)
			}
		}
	}
}

func TestDamageCostsOnePictureOfAGroup(t *testing.T) {
	v := &victim{Dataset: onDisk(t), shard: groupedShard(webdatasetFormat), pictures: map[int][]byte{}}
	commit(t, v.Dataset, v.shard)
	for index := range groupedStems {
		v.pictures[index] = testOutcome(index, "a").Image
	}
	v.files = snapshot(t, v.Dataset, "")
	tar := strings.Replace(v.files["00002.tar"], "a picture 2;", "overwritten;", 1)
	b := blow{"00002.tar": strings.Replace(tar, "d.10.jpg", "no name!", 1)}
	v.strike(t, b)
	if got := v.assess(t, v.salvage(t, false), b); got != (toll{sound: 4, lost: 1}) {
		t.Errorf("the toll is %+v", got)
	}
}

func TestFormatsOfOnePictureRefuseGroups(t *testing.T) {
	for _, format := range []string{tfrecordFormat, imageFolderFormat} {
		_, err := onDisk(t).Commit(t.Context(), groupedShard(format))
		if !strings.Contains(fmt.Sprint(err), "choose webdataset, files or parquet") {
			t.Errorf("%s: got %v", format, err)
		}
	}
}
