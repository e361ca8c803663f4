package row

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func keysOf(shard, shardDigits, rowsPerShard int) *Keys {
	k := NewKeys(shardDigits, rowsPerShard)
	k.Begin(shard)
	return k
}

func TestComputedKeys(t *testing.T) {
	for _, test := range []struct {
		shard, digits, rows, index int
		want                       string
	}{
		{2, 5, 10000, 7, "000020007"},
		{2, 5, 10001, 7, "0000200007"},
		{2, 5, 1000, 999, "00002999"},
		{2, 5, 2, 1, "000021"},
		{2, 5, 1, 0, "00002"},
		{123, 2, 10, 4, "1234"},
		{1, 18, 100000000, 5, "00000000000000000100000005"},
	} {
		if got := keysOf(test.shard, test.digits, test.rows).Computed(test.index); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

var someKeys = rapid.SliceOfN(rapid.OneOf(rapid.String(), rapid.StringMatching(`(a|a-21|21|é{99,101})?`)), 0, 10)

func TestKeptKeysAreSafeUniqueAndStable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first, second, seen := keysOf(2, 1, 10), keysOf(2, 1, 10), map[string]bool{}
		for index, text := range someKeys.Draw(t, "keys") {
			key, _ := first.Keep(text, index)
			again, _ := second.Keep(key, index)
			if key == "" || len(key) > MaxKeyBytes || strings.ContainsAny(key, "./\x00\n") || seen[key] || again != key {
				t.Fatalf("%q became %q, and then %q", text, key, again)
			}
			seen[key] = true
		}
	})
}

func TestADatasetKeepsThePlansKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plan, dataset := keysOf(2, 1, 10), keysOf(2, 1, 10)
		for index, text := range someKeys.Draw(t, "keys") {
			made, _ := plan.Make([]byte(text), index)
			kept, clashed := dataset.Keep(string(made), index)
			if clashed || kept != shorten(string(made)) {
				t.Fatalf("%q became %q", made, kept)
			}
		}
	})
}

func FuzzKeys(f *testing.F) {
	f.Add("../a.b\n\n__x__\na\na\na-000000004\n\xff" + strings.Repeat("猫", 100))
	safe := regexp.MustCompile(`^[\pL\pN\pM_=+-]+$`)
	f.Fuzz(func(t *testing.T, cells string) {
		keys, seen := keysOf(0, 5, 10000), map[string]bool{}
		for index, cell := range strings.Split(cells, "\n") {
			key, _ := keys.Make([]byte(cell), index)
			if !safe.Match(key) || len(key) > 240 || seen[string(key)] || strings.HasPrefix(string(key), "__") {
				t.Fatalf("%q became %q", cell, key)
			}
			seen[string(key)] = true
		}
	})
}
