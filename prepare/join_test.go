package prepare

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
)

// joinFiles writes some lists and tables, and enters their folder.
func joinFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"photos.csv":  "id,url,license,caption\n11,http://a/1,reserved,one\n11,http://a/2,CC-BY,two\n12,http://a/3,CC0,three\n13,http://a/4,CC0,four\n",
		"records.csv": "id,url,license,caption,species\n11,occ-11,CC0,eleven,5\n12,occ-12,CC-BY,twelve,6\n",
		"species.csv": "species,license,name\n5,free,Aus\n6,free,Cus\n",
		"scores.csv":  "id,score\n12,0.5\n13,0.75\n",
		"ranks.csv":   "id,score\n12,3\n",
		"boxes.csv":   "id,box\n12,\"[0,0,0.5,0.5]\"\n12,\"[0.5,0.5,1,1]\"\n",
		"coco.json": `{"licenses": [{"url": "http://a/l", "id": 1, "name": "free"}],
			"images": [{"id": 0, "link": "http://a/0", "width": 9}, {"id": 1, "link": "http://a/1", "width": 8}, {"id": 2, "link": "http://a/2", "width": 7}],
			"annotations": [{"id": 50, "image_id": 1, "caption": "c0", "category_id": 2}, {"id": 51, "image_id": 0, "caption": "c1", "category_id": 1},
				{"id": 52, "image_id": 1, "caption": "c2", "category_id": 1}, {"id": 53, "image_id": 9, "caption": "c3", "category_id": 1}],
			"categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]}`,
		"shop.json": `{"images": [{"url": "http://a/0", "image_id": 0, "w": 3}], "annotations": [{"image_id": 0, "label_id": 4}]}`,
		"both.json": `{"train": [{"id": 11, "label": 1}], "val": [{"id": 12, "label": 2, "note": "n"}]}`,
	} {
		writeFile(t, name, content)
	}
}

// joinConfig takes a list and flags with spaces between, and ~ for a space in a value. A | parts the values of a repeated flag.
func joinConfig(t *testing.T, command string) Config {
	words := strings.Fields(command)
	for i := range words {
		words[i] = strings.ReplaceAll(words[i], "~", " ")
	}
	c := configFor(t, words[0], words[1:]...)
	c.Join, c.JoinOn = option.Several(strings.Split(c.Join, "|")...), option.Several(strings.Split(c.JoinOn, "|")...)
	return c
}

// wantTable compares the columns' names, and then the rows.
func wantTable(t *testing.T, o outcome, want string) {
	t.Helper()
	var names []string
	for _, column := range o.columns(t, 0) {
		names = append(names, strings.Fields(column)[0])
	}
	got := append([]string{strings.Join(names, "|")}, o.rows(t)...)
	wantEqual(t, got, strings.Fields(want))
}

func TestJoins(t *testing.T) {
	joinFiles(t)
	const records, coco = "photos.csv join=records.csv join_on=id ", "coco.json url_col=link join=coco.json join_on=id=image_id "
	for command, want := range map[string]string{
		records + "where=list.license=='CC0'":                          "url http://a/3",
		records + "where=table.license=='CC0'~and~id==11":              "url http://a/1 http://a/2",
		records + "unique=table.license url_col=list.url":              "url http://a/1 http://a/3",
		records + "save_additional_columns=table.license,list.license": "table_license|license|url CC0|reserved|http://a/1 CC0|CC-BY|http://a/2 CC-BY|CC0|http://a/3",
		records + "save_additional_columns=* where=id==12": `id|license|list_caption|table_url|table_license|table_caption|species|url
			12|CC0|three|occ-12|CC-BY|twelve|6|http://a/3`,
		records + "caption_col=list.license save_additional_columns=table.license where=id==12":                                       "table_license|caption|url CC-BY|CC0|http://a/3",
		records + "join_keep_all=true caption_col=table.caption where=id>11":                                                          "caption|url twelve|http://a/3 four|http://a/4",
		records + "join_keep_all=true caption_col=species where=id>11":                                                                "caption|url 6|http://a/3 four|http://a/4",
		records + "join_keep_all=true save_additional_columns=table.license where=id>11":                                              "license|url CC-BY|http://a/3 CC0|http://a/4",
		records + "join_keep_all=true save_additional_columns=table.license~as~new where=id>11":                                       "new|url CC-BY|http://a/3 (null)|http://a/4",
		"scores.csv url_template=http://a/{list.id} join=ranks.csv join_on=id join_keep_all=true save_additional_columns=table.score": "score|url 3|http://a/12 0.75|http://a/13",
		records + "join_keep_all=true where=table.license~is~null":                                                                    "url http://a/4",
		"photos.csv join=records.csv|scores.csv join_on=id save_additional_columns=species,score":                                     "species|score|url 6|0.5|http://a/3",
		"photos.csv join=records.csv|species.csv join_on=id|species caption_col=name where=table2.license=='free'~and~id>11":          "caption|url Cus|http://a/3",
		"photos.csv join=records.csv|species.csv join_on=id|table.species join_keep_all=true caption_col=name where=id>11":            "caption|url Cus|http://a/3 four|http://a/4",
		"photos.csv join=boxes.csv join_on=id bbox_col=box":                                                                           "box|url [[0,0,0.5,0.5],[0.5,0.5,1,1]]|http://a/3",
		coco + "caption_col=caption key_col=id":                                                                                       "caption|url|key c1|http://a/0|0 c0|http://a/1|1",
		coco + "caption_col=caption join_collect=true join_keep_all=true save_additional_columns=category_id": `category_id|caption|captions|url
			[1]|c1|["c1"]|http://a/0 [2,1]|c0|["c0","c2"]|http://a/1 (null)|(null)|(null)|http://a/2`,
		coco + "join_collect=true where=2~in~category_id":                                                     "url http://a/1",
		"coco.json url_col=link join=coco.json|coco.json join_on=id=image_id|category_id=id caption_col=name": "caption|url cat|http://a/0 dog|http://a/1",
		"shop.json join=shop.json join_on=image_id save_additional_columns=w,label_id":                        "w|label_id|url 3|4|http://a/0",
		"shop.json join=shop.json join_on=image_id save_additional_columns=*":                                 "image_id|w|label_id|url 0|3|4|http://a/0",
		"photos.csv join=both.json join_on=id save_additional_columns=label,note":                             "label|note|url 2|n|http://a/3",
	} {
		t.Run(command, func(t *testing.T) { wantTable(t, prepared(t, joinConfig(t, command)), want) })
	}
	if o := prepared(t, joinConfig(t, "photos.csv join=species.csv join_on=id=species join_keep_all=true")); !strings.Contains(o.warnings, "has none of") {
		t.Errorf("a join that matches nothing says %q", o.warnings)
	}
	for flags, want := range map[string]int64{"": 1, "join_collect=true": 0} {
		if got := prepared(t, joinConfig(t, coco+"caption_col=caption "+flags)).plan.Manifest().FurtherTableRows; got != want {
			t.Errorf("with %q, %d further rows are counted, want %d", flags, got, want)
		}
	}
}

func TestJoinsThatAreRefused(t *testing.T) {
	joinFiles(t)
	const records, both = "photos.csv join=records.csv join_on=id ", "write list.license or table.license"
	for command, says := range map[string]string{
		records + "where=license=='CC0'":                                               both,
		records + "unique=license":                                                     both,
		records + "caption_col=license":                                                both,
		records + "key_col=license":                                                    both,
		records + "save_additional_columns=license~as~x":                               both,
		records + "output_format=imagefolder label_col=license":                        both,
		records + "caption_col=table.nothing":                                          `records.csv: there is no column "nothing"`,
		"photos.csv join=records.csv|species.csv join_on=id|species unique=license":    "list.license or table.license or table2.license",
		"photos.csv join=records.csv|species.csv join_on=id|species join_collect=true": "--join_collect makes a list of",
		"photos.csv join=records.csv join_on=id|id":                                    "one for each",
		"photos.csv join=both.json join_on=id caption_col=label":                       `the arrays "train", "val"`,
	} {
		_, err := OpenList(t.Context(), joinConfig(t, command), OpenOptions{})
		wantError(t, err, says)
	}
}

func TestKeysMatchWithoutTheirZeros(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, test := range []struct{ list, table, want string }{
		{"000000007 000000000 000000010", "7 0 1", "000000007=7 000000000=0"},
		{"7 7 8.0", "007 08", "7=007 7=007 8.0=08"},
		{"7 007 07", "007 7", "7=7 007=007"},
		{"007 7 07", "7", "7=7"},
		{"7 007", "007", "007=007"},
		{"007 07 7 1", "0007 1", "1=1"},
		{"7 007 0a 1", "07 0007 a 1", "1=1"},
		{"007 07 1", "7 1", "1=1"},
		{"007 1", "07 1", "1=1"},
	} {
		list, table := "id,url\n", "id,name\n"
		for id := range strings.FieldsSeq(test.list) {
			list += id + ",http://a/" + id + "\n"
		}
		for id := range strings.FieldsSeq(test.table) {
			table += id + "," + id + "\n"
		}
		writeFile(t, "list.csv", list)
		writeFile(t, "table.csv", table)
		var got []string
		for _, row := range prepared(t, joinConfig(t, "list.csv join=table.csv join_on=id caption_col=name")).rows(t) {
			name, id, _ := strings.Cut(row, "|http://a/")
			got = append(got, id+"="+name)
		}
		wantEqual(t, got, strings.Fields(test.want))
	}
}

func TestUnknownValuesAreNoDuplicates(t *testing.T) {
	var list strings.Builder
	for i, hash := range []any{"a", nil, nil, "", "", "NaN", "NaN", "a", 0, 0} {
		line, err := json.Marshal(map[string]any{"url": fmt.Sprint("http://a/", i), "hash": hash})
		must(t, err)
		list.WriteString(string(line) + "\n")
	}
	o := prepared(t, configFor(t, writeFile(t, t.TempDir()+"/list.jsonl", list.String()), "unique=hash"))
	wantTable(t, o, "url http://a/0 http://a/1 http://a/2 http://a/3 http://a/4 http://a/5 http://a/6 http://a/8")
}

func TestASampleOutlastsChangesToItsList(t *testing.T) {
	dir := t.TempDir()
	whole, later := writeFile(t, dir+"/whole.txt", urls(0, 2000)), writeFile(t, dir+"/later.txt", urls(2000, 2100)+urls(100, 2000))
	for _, flags := range [][]string{{"sample=100"}, {"sample=0.05"}, {"shuffle=true", "max_rows=100"}} {
		before := prepared(t, configFor(t, whole, flags...)).rows(t)
		for _, c := range []Config{configFor(t, later, flags...), configFor(t, whole, append(flags, "where=not url like '%07.jpg'")...)} {
			shared := slices.DeleteFunc(prepared(t, c).rows(t), func(url string) bool { return !slices.Contains(before, url) })
			if len(shared)*100 < len(before)*85 {
				t.Errorf("%v with %q shares %d of %d rows", flags, c.Where, len(shared), len(before))
			}
		}
	}
	sample := strings.Join(prepared(t, configFor(t, whole, "sample=0.2")).rows(t), "\n")
	if again := prepared(t, configFor(t, writeFile(t, dir+"/sample.txt", sample), "sample=0.2")); !strings.Contains(again.warnings, "another --seed") {
		t.Errorf("a sample of a sample says %q", again.warnings)
	}
}

func TestTheFirstEditionJoinsAsItDid(t *testing.T) {
	joinFiles(t)
	writeFile(t, "padded.csv", "id\n011\n12\n")
	for command, want := range map[string]string{
		"photos.csv join=records.csv join_on=id join_keep_all=true save_additional_columns=* caption_col=caption where=id>11": `id|license|species|caption|url
			12|CC-BY|6|twelve|http://a/3 13|(null)|(null)|(null)|http://a/4`,
		"photos.csv join=scores.csv join_on=id join_keep_all=true unique=score": "url http://a/1 http://a/3 http://a/4",
		"photos.csv join=padded.csv join_on=id":                                 "url http://a/3",
		"photos.csv join=both.json join_on=id caption_col=label":                "caption|url 1|http://a/1 1|http://a/2",
	} {
		list, err := OpenList(t.Context(), joinConfig(t, command), OpenOptions{Begun: &Manifest{Edition: manifest.FirstEdition}})
		must(t, err)
		plan, err := Create(t.Context(), t.TempDir(), list, 0)
		must(t, err)
		must(t, plan.Write(t.Context(), list, Hooks{}))
		wantTable(t, outcome{plan: plan}, want)
	}
}

func TestAllColumnsHaveALimit(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "list.csv", "id,url\n1,http://a/1\n")
	header := "id"
	for i := range table.MaxColumns {
		header += fmt.Sprint(",c", i)
	}
	writeFile(t, "wide.csv", header+"\n1"+strings.Repeat(",7", table.MaxColumns)+"\n")
	_, err := OpenList(t.Context(), joinConfig(t, "list.csv join=wide.csv join_on=id save_additional_columns=*"), OpenOptions{})
	wantError(t, err, "wide.csv has more than 10000 columns")
	wantTable(t, prepared(t, joinConfig(t, "list.csv join=wide.csv join_on=id save_additional_columns=c9")), "c9|url 7|http://a/1")
}
