package prepare

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// randomCondition is SQL over the columns of duckScript's list, which all have nulls.
func randomCondition(random *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	if depth > 0 && random.IntN(4) > 0 {
		return fmt.Sprintf("%s(%s %s %s)", pick("", "not "), randomCondition(random, depth-1), pick("and", "OR"), randomCondition(random, depth-1))
	}
	compare := pick("=", "<>", "<", "<=", ">", ">=")
	return pick(
		fmt.Sprintf("score %s 0.%d", compare, random.IntN(10)), fmt.Sprintf("n %s %d", compare, random.IntN(20)),
		fmt.Sprintf("n * score %s 4.321", compare), fmt.Sprintf("length(text) %s %d", compare, random.IntN(6)),
		pick("n", "score", "text")+pick(" is null", " is not null"), "n "+pick("in", "not in")+" (1, 2, 3, 5, 8, 13)",
		"text "+pick("like", "not like", "ilike")+pick(" 'a%'", " '%é_'"), "n between 3 and 9", "coalesce(n, 4) < 5",
	)
}

const duckScript = `
import duckdb, json, random, sys, pyarrow as pa, pyarrow.csv, pyarrow.parquet as pq
folder, cases = sys.argv[1], json.loads(sys.argv[2])
random.seed(1)
def maybe(value): return None if random.random() < 0.15 else value
rows = [dict(url=f"http://a.test/{i}", id=maybe(random.randrange(900)), n=maybe(random.randrange(20)), score=maybe(random.randrange(10) / 10),
             text=maybe("".join(random.choices("aAéb", k=random.randrange(1, 6))))) for i in range(1500)]
extra = [dict(id=maybe(random.randrange(900)), label=maybe(f"label {i}")) for i in range(700)]
for name, part in ("list0", rows[:400]), ("list1", rows[400:]), ("table", extra):
    pq.write_table(pa.Table.from_pylist(part), f"{folder}/{name}.parquet", row_group_size=300)
    pa.csv.write_csv(pa.Table.from_pylist(part), f"{folder}/{name}.csv")
    open(f"{folder}/{name}.jsonl", "w").writelines(json.dumps(row) + "\n" for row in part)
numbered = pa.Table.from_pylist([dict(row, place=i) for i, row in enumerate(rows)])
others = pa.Table.from_pylist([dict(row, place=i) for i, row in enumerate(extra)])
answers = []
for case in cases:
    join = {"": "left", "inner": "", "left": "left"}[case["Join"]]
    unknown = " or ".join(f"{name} is null" for name in case["Unique"].split(","))
    unique = f"qualify {unknown} or row_number() over (partition by {case['Unique']} order by place) = 1" if case["Unique"] else ""
    label = "coalesce(label, '(null)') || '|' ||" if case["Join"] else ""
    answers.append([row[0] for row in duckdb.sql(f"""
        select {label} url from numbered {join} join
            (select id, label from others qualify row_number() over (partition by id order by place) = 1) using (id)
        where {case['Where']} {unique} order by place""").fetchall()])
print(json.dumps(answers))
`

func TestChoosingAgreesWithDuckDB(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(1, 1)), t.TempDir()
	cases := make([]struct{ Join, Where, Unique string }, 90)
	for i := range cases {
		cases[i].Join = []string{"", "inner", "left"}[random.IntN(3)]
		cases[i].Where = randomCondition(random, 2)
		cases[i].Unique = []string{"", "id", "n,text", "score"}[random.IntN(4)]
	}
	asked, err := json.Marshal(cases)
	must(t, err)
	var answers [][]string
	must(t, json.Unmarshal([]byte(testenv.Python(t, duckScript, dir, string(asked))), &answers))
	for i, test := range cases {
		format := []string{".parquet", ".csv", ".jsonl"}[i%3]
		if format == ".csv" && strings.Contains(test.Where, "text") {
			format = ".parquet" // a csv cannot tell a null from an empty text
		}
		c := configFor(t, dir+"/list*"+format, "where="+test.Where, "unique="+test.Unique, "number_sample_per_shard=500")
		if test.Join != "" {
			c.Join, c.JoinOn, c.JoinKeepAll, c.CaptionCol = dir+"/table"+[]string{".parquet", ".jsonl"}[i%2], "id", test.Join == "left", "label"
		}
		o := prepared(t, c)
		got := o.rows(t)
		m := o.plan.Manifest()
		left := m.ListRows
		for _, step := range m.Dropped {
			left -= step.Rows
		}
		if !slices.Equal(got, answers[i]) || left != int64(len(got)) || m.Shards != (len(got)+499)/500 {
			t.Fatalf("%s, %+v: %d rows in %d shards and %v dropped, want %d rows", format, test, len(got), m.Shards, m.Dropped, len(answers[i]))
		}
	}
}

func TestChosenPlanResumesToTheSameRows(t *testing.T) {
	dir := t.TempDir()
	list := writeFile(t, dir+"/list.txt", urls(0, 3000)+urls(1000, 4000))
	ids := writeFile(t, dir+"/ids.txt", urls(500, 3500))
	c := configFor(t, list, "join="+ids, "join_on=url", "unique=url", "sample=1200", "shuffle=true", "seed=5", "number_sample_per_shard=100")
	whole := prepared(t, c)
	want := whole.rows(t)
	wantEqual(t, whole.plan.Manifest().Dropped, []manifest.Dropped{{Step: "join", Rows: 1000}, {Step: "unique", Rows: 2000}, {Step: "sample", Rows: 1800}})
	if slices.IsSorted(want) || len(slices.Compact(slices.Sorted(slices.Values(want)))) != 1200 {
		t.Fatal("the rows are not 1,200 different ones, shuffled")
	}

	_, err := prepareWith(t, dir+"/plan", c, func(id int) bool { return id%3 == 0 })
	must(t, err)
	sortMemory = 5000
	defer func() { sortMemory = 0 }()
	resumed, err := prepareWith(t, dir+"/plan", c, nil)
	must(t, err)
	wantEqual(t, resumed.rows(t), want)
	if !strings.Contains(resumed.warnings, "sorting the list needs") {
		t.Errorf("it spilled in silence: %q", resumed.warnings)
	}
	again, err := prepareWith(t, dir+"/plan", c, nil)
	if err != nil || again.warnings != "" || len(again.plan.Manifest().Dropped) != 3 {
		t.Errorf("a finished plan was sorted again: %v, %q", err, again.warnings)
	}

	writeFile(t, ids, urls(500, 3501))
	_, err = prepareWith(t, dir+"/plan", c, nil)
	wantError(t, err, "has changed")
	c.Seed++
	if slices.Equal(prepared(t, c).rows(t), want) {
		t.Error("another seed gives the same rows")
	}
	c.ScratchDir = dir + "/none"
	_, err = prepareWith(t, t.TempDir(), c, nil)
	wantError(t, err, "--scratch_dir")
}

func TestWhereAndAShareStream(t *testing.T) {
	path, pipe := piped(t, urls(0, 20_000), true)
	list, err := OpenList(t.Context(), configFor(t, path, "where=url like '%0.jpg'", "sample=0.5", "number_sample_per_shard=100"), OpenOptions{})
	must(t, err)
	defer list.Close() //nolint:errcheck // only read
	plan, err := Create(t.Context(), t.TempDir(), list, 0)
	must(t, err)
	must(t, plan.Write(t.Context(), list, Hooks{Written: func(int, int) { _ = pipe.Close() }})) // it ends only after a shard
	if m := plan.Manifest(); m.Rows < 100 || m.Rows > 1200 {
		t.Errorf("%d rows", m.Rows)
	}
}

func TestShapesOfLists(t *testing.T) {
	dir := t.TempDir()
	testenv.Python(t, `
import json, os, sys, numpy as np, pyarrow as pa, pyarrow.parquet as pq
os.chdir(sys.argv[1])
docs = [dict(images=["http://a/1", None, "http://a/2"], info=[dict(raw_url="http://b/1", sim=0.25)], meta=dict(lang="en")),
        dict(images=None, info=[], meta=None),
        dict(images=["http://a/3"], info=[dict(raw_url=None, sim=0.5), dict(raw_url="http://b/2", sim=0.75)], meta=dict(lang="fr"))]
pq.write_table(pa.Table.from_pylist(docs), "docs.parquet")
open("docs.jsonl", "w").writelines(json.dumps(doc) + "\n" for doc in docs)
pq.write_table(pa.table(dict(url=["http://c/1", "http://c/2"], text=["a", "b"], width=[5, 6], uid=["0" * 15 + "1" + "f" * 16, "2" * 32])), "coyo.parquet")
np.save("subset.npy", np.array([(1, 2**64 - 1)], "u8,u8"))
np.save("widths.npy", np.array([-1, 6], "i4"))
np.save("texts.npy", np.array(["b", "ccc"]))
def pair(name, *types, values):
    for i, (type, value) in enumerate(zip(types, values)):
        pq.write_table(pa.table(dict(url=["http://d/"], v=pa.array([value], type))), f"{name}{i}.parquet")
pair("time", pa.timestamp("ms"), pa.timestamp("us"), values=[1000, 2000001])
pair("unsigned", pa.uint32(), pa.uint64(), values=[1, 2**64 - 1])
pair("lists", pa.list_(pa.int32()), pa.list_(pa.int64()), values=[[1], [2**40]])
pq.write_table(pa.table(dict(url=["http://e/"], new=pa.array(["{}"], pa.json_()))), "new.parquet", store_schema=False)
data = open("new.parquet", "rb").read()
known = b"\x03new\x25\x26\x4c\xcc"  # its name, its old type, and member 12 of the logical types
assert known in data
open("new.parquet", "wb").write(data.replace(known, b"\x03new\x25\x26\x4c\x9c"))  # member 9 is not assigned
`, dir)
	writeFile(t, dir+"/photos.csv", "photo_id\textension\n007\tjpg\n8\t\n")
	writeFile(t, dir+"/hashes.csv", "url,md5\nhttp://f/,1B2M2Y8AsgTpgAmY7PhCfg==\n")
	writeFile(t, dir+"/comma.csv", "Link;Text;Score;Size\nhttp://a.test/1;a;0,1;1.200\nhttp://a.test/2;b;0,31;5\n")
	writeFile(t, dir+"/new.csv", "width,text\n6.0,better\n")
	type flags = []string
	for _, test := range []struct {
		lists, rows, says string
		flags             flags
	}{
		{"docs.parquet docs.jsonl", "0|0|http://a/1 0|2|http://a/2 2|0|http://a/3", "", flags{"url_col=images"}},
		{"docs.parquet docs.jsonl", "0.25|0|0|en|http://b/1 0.75|2|1|fr|http://b/2", "",
			flags{"url_col=info.raw_url", "caption_col=meta.lang", "save_additional_columns=info.sim as sim"}},
		{"docs.parquet docs.jsonl", "2|1|http://b/2", "", flags{"url_col=info.raw_url", "where=info.sim > 0.3 and position > 0"}},
		{"photos.csv", "http://h/007/m.jpg (null)", "", flags{"url_template=http://h/{photo_id}/m.{extension}"}},
		{"coyo.parquet", "6|" + strings.Repeat("2", 32) + "|b|http://c/2", `"list_width"`, flags{"save_additional_columns=*", "caption_col=text", "where=list_width > 5"}},
		{"coyo.parquet", "5|http://c/1", "", flags{"save_additional_columns=width as list_width", "join=" + dir + "/subset.npy", "join_on=uid"}},
		{"coyo.parquet", "http://c/2", "", flags{"join=" + dir + "/widths.npy", "join_on=width"}},
		{"coyo.parquet", "http://c/2", "", flags{"join=" + dir + "/texts.npy", "join_on=text"}},
		{"coyo.parquet", "better|http://c/2", "", flags{"join=" + dir + "/new.csv", "join_on=width", "caption_col=table.text"}},
		{"coyo.parquet", "http://c/2|b", "", flags{"where=width > 5", "key_col=text", "max_rows=1"}},
		{"hashes.csv", "d41d8cd98f00b204e9800998ecf8427e|http://f/", "", flags{"verify_hash=md5,md5"}},
		{"comma.csv", "0.31|http://a.test/2", "", flags{"url_col=Link", "save_additional_columns=Score", "where=Score > 0.3"}},
		{"comma.csv", "1200|http://a.test/1 5|http://a.test/2", "", flags{"url_col=Link", "save_additional_columns=Size"}},
		{"comma.csv", "0.1|1200|http://a.test/1", "", flags{"url_col=Link", "save_additional_columns=Score,Size", "decimal=comma", "where=Size > 9"}},
		{"time*", "1970-01-01_00:00:01Z|http://d/ 1970-01-01_00:00:02.000001Z|http://d/", "", flags{"save_additional_columns=v"}},
		{"time*", "http://d/", "", flags{"where=v > '1970-01-01 00:00:02'"}},
		{"unsigned*", "1|http://d/ 18446744073709551615|http://d/", "", flags{"save_additional_columns=v"}},
		{"lists*", "[1]|http://d/ [1099511627776]|http://d/", "", flags{"save_additional_columns=v"}},
		{"new.parquet", "http://e/", "", nil},
	} {
		for list := range strings.FieldsSeq(test.lists) {
			t.Run(list, func(t *testing.T) {
				o := prepared(t, configFor(t, filepath.Join(dir, list), test.flags...))
				rows := o.rows(t)
				for i := range rows {
					rows[i] = strings.ReplaceAll(rows[i], " ", "_")
				}
				wantEqual(t, rows, strings.Fields(test.rows))
				if !strings.Contains(o.warnings, test.says) || test.says == "" && o.warnings != "" {
					t.Errorf("it says %q, want %q", o.warnings, test.says)
				}
			})
		}
	}
	must(t, os.Link(dir+"/comma.csv", dir+"/comma"))
	writeFile(t, dir+"/short.csv", "Link;Text;Score\nhttp://a.test/1;a;0,1\n")
	for _, test := range []struct {
		list, says string
		flags      flags
	}{
		{"short.csv", "--url_col Link", nil}, {"comma", "--url_col Link", nil},
		{"comma.csv", "Text:float64", flags{"url_col=Link", "where=Text > 9"}},
		{"coyo.parquet", "did you mean --where width", flags{"where=widht > 5"}},
		{"coyo.parquet", `"text" holds text`, flags{"where=text > 5"}},
		{"coyo.parquet", "'width as list_width'", flags{"save_additional_columns=width"}},
		{"coyo.parquet", `"height"`, flags{"save_additional_columns=width as height"}},
		{"coyo.parquet", `no column "uid"`, flags{"join=" + dir + "/new.csv", "join_on=uid"}},
		{"docs.parquet", `no field "url"`, flags{"url_col=info.url"}},
		{"docs.jsonl", `no field "url"`, flags{"url_col=info.url"}},
		{"photos.csv", `no column "id"`, flags{"url_template=http://h/{id}"}},
	} {
		_, err := OpenList(t.Context(), configFor(t, filepath.Join(dir, test.list), test.flags...), OpenOptions{})
		wantError(t, err, test.says)
	}
}
