package prepare

import (
	"fmt"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// Row 1500 has text that is not UTF-8, and row 2500 the only negative number.
const prefilterScript = `
import sys, pyarrow as pa, pyarrow.parquet as pq
rows = range(3000)
text = [None if i % 7 == 0 else b"bad \xff" if i == 1500 else f"caption {i}".encode() for i in rows]
table = pa.table(dict(url=[f"http://a.test/{i}" for i in rows], text=pa.array(text).view(pa.string()), n=[-7 if i == 2500 else i for i in rows]))
pq.write_table(table, sys.argv[1], row_group_size=1100, data_page_size=500, write_batch_size=30, dictionary_pagesize_limit=2000)
`

func TestRowsThatGoAreNotBuiltButStillTold(t *testing.T) {
	list := t.TempDir() + "/list.parquet"
	testenv.Python(t, prefilterScript, list)
	with := func(condition string) Config { return configFor(t, list, "caption_col=text", "where="+condition) }

	var want []string
	for i := range 3000 {
		if i%7 != 0 && i%10 == 3 {
			want = append(want, fmt.Sprintf("caption %d|http://a.test/%[1]d", i))
		}
	}
	got := prepared(t, with("text like '%3' and n >= 0"))
	wantEqual(t, got.rows(t), want)
	if m := got.plan.Manifest(); m.ListRows != 3000 || m.Dropped[0].Rows != int64(3000-len(want)) {
		t.Errorf("of %d rows, these were dropped: %v", m.ListRows, m.Dropped)
	}
	if !strings.Contains(got.warnings, "row 1501: bytes that are not UTF-8") {
		t.Errorf("the warnings are %q", got.warnings)
	}

	_, err := prepareWith(t, t.TempDir(), with("n % 10 == 3"), nil)
	wantError(t, err, "% of a negative number")
}
