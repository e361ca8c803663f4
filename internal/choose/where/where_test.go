package where

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
)

type table struct {
	types map[string]arrow.DataType
	rows  []map[string]any
}

var (
	ints   = arrow.PrimitiveTypes.Int64
	sample = table{
		types: map[string]arrow.DataType{
			"n": ints, "x": arrow.PrimitiveTypes.Float64, "f": arrow.PrimitiveTypes.Float32, "s": arrow.BinaryTypes.String,
			"ok": arrow.FixedWidthTypes.Boolean, "tags": arrow.ListOf(arrow.BinaryTypes.String), "a b": ints, "meta.größe": ints,
			"u": arrow.PrimitiveTypes.Uint64, "at": arrow.FixedWidthTypes.Timestamp_s, "typed": arrow.BinaryTypes.String,
		},
		rows: []map[string]any{
			{
				"n": 1, "x": 0.5, "f": float64(float32(0.3)), "s": "Café.png", "ok": true, "tags": []any{"cat"}, "a b": 1, "meta.größe": 3,
				"u": new(big.Rat).SetUint64(math.MaxUint64), "at": "2021-03-01 00:00:00", "typed": "2021-03-01 09:00:00",
			},
			{
				"n": -7, "x": 2.0, "f": 0.5, "s": "it's 100%", "ok": false, "tags": []any{}, "a b": 2, "meta.größe": 4,
				"u": 0, "at": "2021-03-01 09:00:00", "typed": "2021-03-01T09:00:00+02:00",
			},
			{"n": 3},
		},
	}
)

func (t table) parse(condition string) (*Condition, error) {
	return Parse(func(name string) bool { return t.types[name] != nil }, strings.Split(condition, ";;")...)
}

// kept returns the numbers of the rows that a condition keeps.
func (t table) kept(parse func(string) (*Condition, error), text string) (numbers []int, err error) {
	condition, err := parse(text)
	if err != nil {
		return nil, err
	}
	var types []arrow.DataType
	for _, name := range condition.Columns {
		if t.types[name] == nil {
			return nil, fmt.Errorf("no column %s", name)
		}
		types = append(types, t.types[name])
	}
	filter, err := condition.Compile(types)
	if err != nil {
		return nil, err
	}
	for i, row := range t.rows {
		keep, err := filter.Keeps(func(column int) any { return row[condition.Columns[column]] })
		if err != nil {
			return nil, err
		}
		if keep {
			numbers = append(numbers, i)
		}
	}
	return numbers, nil
}

func keptBy(parse func(string) (*Condition, error), condition string) (string, error) {
	numbers, err := sample.kept(parse, condition)
	return strings.Trim(strings.ReplaceAll(fmt.Sprint(numbers), " ", ""), "[]"), err
}

func kept(condition string) (string, error) { return keptBy(sample.parse, condition) }

func TestWhatPeopleType(t *testing.T) {
	for condition, want := range map[string]string{
		"x > 0.3 and n < 0": "1", "x > .3 AND n = 1": "0", "(x > 1) | (n == 3)": "12", "x>0&n>0": "0", "n <> 1": "12",
		"not x > 1": "0", "~(x > 1)": "0", "not (x > 1 and n < 0)": "02", "x != 0.5": "1", "0 < n <= 1": "0", "n > -7": "02",
		"x is null": "2", "x IS NOT NULL": "01", "x.isna()": "2", "s.notnull()": "01", "x.fillna(9) > 1": "12",
		"ok": "0", "not ok": "1", "ok == False": "1", "ok is not true": "12", "coalesce(ok, true)": "02",
		"n in (1, 2, 3)": "02", "n not in [1, -7]": "2", "n.isin([3])": "2", "x not in []": "01", "x in (1, 2, 0.5)": "01",
		"'cat' in tags": "0", "len(tags) == 0": "1", "'af' in s": "0", "n between 1 and 2 and ok": "0", "n.between(2, 3)": "2",
		"len(s) == 8": "0", "s.str.len() > 8": "1", "LENGTH(s) > 8": "1", "lower(s) = 'café.png'": "0", `s == "it's 100%"`: "1",
		"s like '%.png'": "0", "s NOT LIKE 'C_f%'": "1", "s ilike 'CAFÉ%'": "0", `s like 'it''s 100\%' escape '\'`: "1", "s like 'Caf.%'": "",
		`s matches '\.png$'`: "0", `s.str.contains(r'\d+')`: "1", "~s.str.contains('CAF', case=False, na=False)": "12",
		"s.str.contains('.', regex=False)": "0", "s.str.match('af')": "", "s.str.endswith('png')": "0", "contains(s, '.')": "0",
		"`a b` = 2": "1", "meta.größe > 3": "1", "n * x / 2 < -1e0": "1", "n % 2 = 1": "02", "min(n, `a b`) >= 1": "02", "abs(n) > 1_0": "",
		"f > 0.3": "1", "f >= 0.3": "01", "f in (0.1, 0.3)": "0", "n == 001": "0", "n > 0;;x > 0": "0", "n % 2 = 1;;n.mod(2) == 1 | ok": "02",
		// What has no value is null.
		"(u / u) is null": "12", "n / 0 > 9": "02", "(n % 0) is null": "012",
		"u + 1 == 18446744073709551616": "0", "n * 9223372036854775807 > 9223372036854775807": "2",
		// Times, also where a text list has them.
		"at > '2021-03-01'": "1", "at >= '2021'": "01", "at < '2021-04'": "01", "at = '2021/3/1 10:00 +01'": "1", "at like '% 09:%'": "1",
		"typed >= '2021-03-01T08:00:00'": "0", "typed < at": "1", "s > '2021-03-01'": "01",
		// With no dialect, all is well while both agree.
		"n % 2 != 0": "012", "n > 0 and n % 2 == 1": "02", `"a b" > 1`: "1", `s != "cat"`: "01", `s = "Café.png"`: "0", `"meta"."größe" > 3`: "1",
		`s == 'it\'s 100%'`: "1", `s != 'C:\'`: "01", `s == e'Caf\xe9.png'`: "0", `s != r'Caf\xe9.png'`: "01", `s matches '\bpng\b' and n == 1`: "0",
	} {
		if got, err := kept(condition); got != want || err != nil {
			t.Errorf("%s keeps %q, want %q; %v", condition, got, want, err)
		}
	}
}

func TestMistakesAreErrors(t *testing.T) {
	for condition, want := range map[string]string{
		"s > 0.3": `"s" holds text`, "s == 1": `"s" holds text`, "x = 'a'": `"x" holds numbers`, "n in ('1', '2')": "cannot go with",
		"n in (1, 2, 'a')": "cannot go with", "n": "true or false", "n and ok": "true or false", "len(n) > 1": "should be text", "x like 'a'": "should be text",
		`"NSFW" = 'UNLIKELY'`: "backticks", "x >": "it ends", "x > 1 y": `at "y"`, "(x > 1": ")", "s == 'a": "quote",
		"s matches '('": "regexp", "s matches s": "pattern", "system(s)": "no function system", "true": "no column", "x > 0,3": `",3"`,
		`n > 0 and length("typo") > 1`: "names no column", "at > '03/01/2021'": "is no time", "at > '2021-02-30'": "is no time", "at > 2020": "holds times",
		"x == None": "is null", "n not in (1, null)": "is not null", "1 in tags": "cannot go with", "tags == tags": "lists", "x > 1e999": "too large",
		// Both forms are given.
		"n % 10 == 3": "mod(x, 10) for SQL's", "n % 10 = 3 | ok": "x.mod(10)", `typed == "s"`: "`s` for the column, or 's'",
		`s == 'a\nb'`: `r'a\nb' for the first, or e'a\nb'`, `s ~ 'png'`: "regexp_full_match", `s like '%\_%'`: `escape ''`, `s.str.contains('\bcat')`: "backspace",
		// Limits.
		strings.Repeat("(", 500) + "ok" + strings.Repeat(")", 500):                 "brackets",
		strings.Repeat("n = 1 or ", 60000) + "ok":                                  "10000 operations",
		strings.Repeat("(", 90) + "ok" + strings.Repeat(" between ok and ok)", 90): "10000 operations",
		"s = '" + strings.Repeat("a", 1<<20) + "'":                                 "1 MiB",
	} {
		if _, err := kept(condition); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: %v; want %q", condition, err, want)
		}
	}
}

func TestLongListsAndDeepTests(t *testing.T) {
	for condition, want := range map[string]string{
		"n in (" + strings.Repeat("12345, ", 60000) + "3)":                     "2",
		strings.Repeat("(", 90) + "ok" + strings.Repeat(" in (True, ok))", 90): "01",
		strings.Repeat("(", 90) + "n" + strings.Repeat(" % 9)", 90) + " > 9":   "",
	} {
		if got, err := kept(condition); got != want || err != nil {
			t.Errorf("%.40s keeps %q, want %q; %v", condition, got, want, err)
		}
	}
}

func TestTheFirstEditionKeepsItsRows(t *testing.T) {
	for condition, want := range map[string]string{
		"coalesce(n, x) is null": "2", "greatest(n, x) > 2": "", "at >= '2021-03-01T08:00:00'": "", "f.fillna(0) > 0.3": "01", "f > 0.3": "1",
		`not s.str.contains('\\.png$')`: "01", `n > 0 and length("s") > 6`: "", "n % 10 == -7": "1", "x == None": "2", "x not in (2, null)": "0",
		"not u / u > 2": "01", "s ~ 'png'": "0", `s like '%\%'`: "1", "(n > 0 or x > 0) is null": "2", "n * 9223372036854775807 < 9223372036854775807": "12",
	} {
		if got, err := keptBy(ParseFirstEdition, condition); got != want || err != nil {
			t.Errorf("%s keeps %q, want %q; %v", condition, got, want, err)
		}
	}
}

// Text in a condition stays text, whatever it holds.
func FuzzCondition(f *testing.F) {
	f.Add(`not (x > 1 or s.str.contains('a"b\\')) and n in (1, 2)`)
	f.Fuzz(func(t *testing.T, text string) {
		// Neither may panic.
		_, _ = kept(text[:min(len(text), 200)])
		_, _ = keptBy(ParseFirstEdition, text[:min(len(text), 200)])
		text = strings.NewReplacer("'", "''", `\`, "", ";", "").Replace(strings.ToValidUTF8(text, ""))
		if got, err := kept("s != 'x" + text + "'"); got != "01" || err != nil {
			t.Errorf("keeps %q; %v", got, err)
		}
	})
}
