package prepare

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func scoredList(t *testing.T, from, to int) string {
	text := "url,score,owner,word\n"
	for i := from; i < to; i++ {
		score, owner := fmt.Sprint(i*37%100), fmt.Sprint(i%40)
		if i%10 == 9 {
			score, owner = "", ""
		}
		text += fmt.Sprintf("http://a.test/%d,%s,%s,w\n", i, score, owner)
	}
	return writeFile(t, t.TempDir()+"/list.csv", text)
}

func numbersIn(t *testing.T, list string, flags ...string) (numbers []int) {
	for _, url := range prepared(t, configFor(t, list, flags...)).rows(t) {
		number, err := strconv.Atoi(path.Base(url))
		must(t, err)
		numbers = append(numbers, number)
	}
	return numbers
}

func TestTopKeepsTheBestInTheirOrder(t *testing.T) {
	list := scoredList(t, 0, 20) // 0 37 74 11 48 85 22 59 96 _ 70 7 44 81 18 55 92 29 66 _
	wantEqual(t, numbersIn(t, list, "top=3", "by=score"), []int{5, 8, 16})
	wantEqual(t, numbersIn(t, list, "top=15%", "by=-score"), []int{0, 3, 11})
	wantEqual(t, numbersIn(t, list, "top=0.2", "by=score", "where=score < 50"), []int{4})
	wantEqual(t, numbersIn(t, list, "top=100%", "by=score", "where=owner is null"), nil)
	table := writeFile(t, t.TempDir()+"/table.csv", "owner,rating\n2,0.5\n3,0.9\n4,0.7\n")
	wantEqual(t, numbersIn(t, list, "join="+table, "join_on=owner", "top=2", "by=rating"), []int{3, 4})

	_, err := OpenList(t.Context(), configFor(t, list, "top=3", "by=word"), OpenOptions{})
	wantError(t, err, `--by needs a column of numbers, and "word"`)
	_, err = OpenList(t.Context(), configFor(t, list, "top=3", "by=scor"), OpenOptions{})
	wantError(t, err, "--by", `"score"`)
}

func TestASampleIsAsGoodAsItsWorstPicture(t *testing.T) {
	var text string
	for i, scores := range [][2]int{{9, 1}, {4, 5}, {2, 8}} {
		text += fmt.Sprintf(`{"p": [{"url": "http://a.test/%d", "score": %d}, {"url": "http://a.test/%d", "score": %d}]}`+"\n", 2*i, scores[0], 2*i+1, scores[1])
	}
	c := configFor(t, writeFile(t, t.TempDir()+"/list.jsonl", text), "url_col=p.url", "group_rows=true", "top=1", "by=p.score")
	if rows, _ := shardRows(t, prepared(t, c).plan, 0); len(rows) != 2 || !strings.Contains(rows[0], "a.test/2") {
		t.Errorf("got %q", rows)
	}
}

func TestARowKeepsItsSplit(t *testing.T) {
	const split = "split=train=80%,val=0.2"
	list := scoredList(t, 0, 400)
	train, val := numbersIn(t, list, split, "only_split=train"), numbersIn(t, list, split, "only_split=val")
	if all := slices.Sorted(slices.Values(slices.Concat(train, val))); len(all) != 400 || len(slices.Compact(all)) != 400 || len(val) < 50 || len(val) > 110 {
		t.Fatalf("%d rows for training and %d for validation", len(train), len(val))
	}
	later := numbersIn(t, scoredList(t, 100, 900), split, "only_split=val", "shuffle=true")
	slices.Sort(later)
	wantEqual(t, slices.DeleteFunc(later, func(n int) bool { return n >= 400 }), slices.DeleteFunc(slices.Clone(val), func(n int) bool { return n < 100 }))
	wantEqual(t, numbersIn(t, list, split, "only_split=val", "max_rows=50"), slices.DeleteFunc(slices.Clone(val), func(n int) bool { return n >= 50 }))

	ofOwner := map[int]int{}
	for _, n := range numbersIn(t, list, split, "only_split=val", "split_by=owner") {
		if n%10 != 9 {
			ofOwner[n%40]++
		} else if !slices.Contains(val, n) {
			t.Errorf("row %d has no owner, and has changed sides", n)
		}
	}
	if counts := slices.Compact(slices.Collect(maps.Values(ofOwner))); !slices.Equal(counts, []int{10}) {
		t.Errorf("of their ten rows, the owners have %v", ofOwner)
	}
}

func TestWrongChoicesAreRefused(t *testing.T) {
	list := scoredList(t, 0, 20)
	for flags, phrase := range map[string]string{
		"top=30%": "--top and --by go together", "top=130% by=score": "--top cannot be", "top=2.5 by=score": "--top cannot be",
		"split=train=0.9,val=0.2": "add up to 1.1", "split=train=98,val=2": `cannot hold "train=98"`, "split=train,val": "a share",
		"split=../x=0.5,val=0.5": "cannot have the name", "split=a=0.5,A=0.5": "twice", "split_by=owner": "need --split",
		"split=a=0.5,b=0.5": "--only_split NAME", "split=a=0.5,b=0.5 only_split=c": "give a name from",
		"split=a=0.5,b=0.5 only_split=a split_by=similar": "needs the pictures",
		"measure=sharpness where=sharpness>3":             "once the pictures are downloaded",
	} {
		_, err := OpenList(t.Context(), configFor(t, list, strings.Fields(flags)...), OpenOptions{})
		wantError(t, err, phrase)
	}
}
