package prepare

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const documents = `{"id":"a","text":"one","images":[null,{"u":"@1","w":5},{"u":"@2","w":9}]}
{"id":"b","text":"none","images":[]}
{"id":"c","text":"two","images":[{"u":"@3","w":7}]}
{"id":"a","text":"one","images":[{"u":"@3","w":8},{"u":"@4","w":8},{"u":"@5","w":8}]}
{"id":"e","text":"again","images":[{"u":"@1","w":1},{"u":"@2","w":1}]}
`

func groupedConfig(t *testing.T, text, flags string) Config {
	folder := t.TempDir()
	table := writeFile(t, filepath.Join(folder, "table.csv"), links("name,score\nc,1\ne,2\n@3,3\n"))
	flags = "group_rows=true url_col=images.u number_sample_per_shard=2 " + strings.ReplaceAll(flags, "TABLE", table)
	return configFor(t, writeFile(t, filepath.Join(folder, "list.jsonl"), links(text)), strings.Fields(flags)...)
}

// groupedShards returns the rows of each, with a space between.
func groupedShards(t *testing.T, o outcome) (shards []string) {
	m := o.plan.Manifest()
	var pictures int64
	for id := range m.Shards {
		rows, _ := shardRows(t, o.plan, id)
		shards = append(shards, strings.Join(rows, " "))
		pictures += int64(len(rows))
	}
	if m.Pictures != pictures {
		t.Errorf("the manifest counts %d pictures of %d", m.Pictures, pictures)
	}
	return shards
}

func TestChoicesKeepSamplesWhole(t *testing.T) {
	for flags, want := range map[string]struct{ shards, dropped string }{
		"": {"0|3|1|@1|000000 0|3|2|@2|000000 2|1|0|@3|000001;3|3|0|@3|000010 3|3|1|@4|000010 3|3|2|@5|000010 4|2|0|@1|000011 4|2|1|@2|000011", "[{url_col 1}]"},
		"max_rows=1 save_additional_columns=images.w,id caption_col=text": {"a|0|3|1|5|one|@1|000000 a|0|3|2|9|one|@2|000000", "[]"},
		"where=images.w>6 key_col=id":                                     {"2|1|0|@3|c 3|3|0|@3|a 3|3|1|@4|a 3|3|2|@5|a", "[{url_col 1} {where 2}]"},
		"where=id=='a' key_col=id":                                        {"0|3|1|@1|a 0|3|2|@2|a 3|3|0|@3|a-000001 3|3|1|@4|a-000001 3|3|2|@5|a-000001", "[{url_col 1} {where 2}]"},
		"unique=text key_col=id":                                          {"0|3|1|@1|a 0|3|2|@2|a 2|1|0|@3|c;4|2|0|@1|e 4|2|1|@2|e", "[{url_col 1} {unique 1}]"},
		"unique=url key_col=id":                                           {"0|3|1|@1|a 0|3|2|@2|a 2|1|0|@3|c;3|3|0|@3|a 3|3|1|@4|a 3|3|2|@5|a", "[{url_col 1} {unique 1}]"},
		"join=TABLE join_on=id=name save_additional_columns=score where=score>1 key_col=id": {
			"2|4|2|0|@1|e 2|4|2|1|@2|e", "[{url_col 1} {join 2} {where 1}]"},
		"join=TABLE join_on=images.u=name join_keep_all=true save_additional_columns=score where=source_row==3 key_col=id": {
			"3|3|0|3|@3|a 3|3|1|(null)|@4|a 3|3|2|(null)|@5|a", "[{url_col 1} {join 0} {where 3}]"},
	} {
		t.Run(flags, func(t *testing.T) {
			o := prepared(t, groupedConfig(t, documents, flags))
			wantEqual(t, groupedShards(t, o), strings.Split(links(want.shards), ";"))
			if got := fmt.Sprint(o.plan.Manifest().Dropped); got != want.dropped {
				t.Errorf("dropped %s, want %s", got, want.dropped)
			}
		})
	}
}

func TestShuffledSamplesStayInOrder(t *testing.T) {
	var list strings.Builder
	for i := range 40 {
		fmt.Fprintf(&list, `{"images":[{"u":"@logo"}%s]}`+"\n", strings.Repeat(fmt.Sprintf(`,{"u":"@%d"}`, i), i*i))
	}
	o := prepared(t, groupedConfig(t, list.String(), "shuffle=true sample=30 number_sample_per_shard=7"))
	var order []int
	for _, shard := range groupedShards(t, o) {
		for rows := strings.Fields(shard); len(rows) > 0; {
			var source, positions int
			_, err := fmt.Sscanf(rows[0], "%d|%d|", &source, &positions)
			must(t, err)
			for position, row := range rows[:positions] {
				if !strings.HasPrefix(row, fmt.Sprintf("%d|%d|%d|", source, positions, position)) {
					t.Fatalf("row %d of sample %d is %s", position, source, row)
				}
			}
			order, rows = append(order, source), rows[positions:]
		}
	}
	if len(order) != 30 || slices.IsSorted(order) || o.plan.Manifest().Shards != 5 {
		t.Errorf("the samples are %v", order)
	}
}

func TestWhatCannotBeGroupedIsRefused(t *testing.T) {
	for flags, phrase := range map[string]string{
		"url_col=id":                       "--url_col left,right",
		"caption_col=images.w":             "--caption_col images.w differs among the pictures",
		"key_col=images.w":                 "--key_col images.w differs among the pictures",
		"join=TABLE join_on=images.u=name": "give --join_keep_all",
		"output_format=tfrecord":           "choose webdataset, files or parquet",
		"save_additional_columns=pictures": "'pictures as list_pictures'",
	} {
		_, err := OpenList(t.Context(), groupedConfig(t, strings.ReplaceAll(documents, "text", "pictures"), flags), OpenOptions{})
		wantError(t, err, phrase)
	}
}
