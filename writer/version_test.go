package writer

import (
	"strings"
	"testing"
)

// testdata/v1 has shard 2 of testShard(format, 5, "a") in each format, and the
// same shard cut short after its journal. Never rewrite it: users have such files.
func TestVersion1StaysReadable(t *testing.T) {
	for _, folder := range []string{"cut-short", webdatasetFormat, filesFormat, parquetFormat, tfrecordFormat} {
		d := copyOf(t, "testdata/v1/"+folder)
		check(t, d.RecoverAll(t.Context()))
		wantSound(t, d)
		s := read(t, d, true)
		if got := must(s.Outcome(4)); string(got.Image) != string(testOutcome(4, "a").Image) || got.OriginalWidth != 504 {
			t.Errorf("%s: row 4 is %+v", folder, got)
		}
		// Samples, unlike Parquet files, do not depend on a library's version.
		old, now := content(t, d), cleanRun(t, testShard(s.Layout.Format, 5, "a"))
		delete(old, "00002.parquet")
		delete(now, "00002.parquet")
		delete(now, "00002/metadata.jsonl")
		wantSame(t, now, old)
	}
}

func TestNewerVersionIsRefused(t *testing.T) {
	for _, name := range []string{"00002_stats.json", "_job/commits/00002.2.json"} {
		d := onDisk(t)
		commit(t, d, testShard(webdatasetFormat, 1, "a"))
		putFile(t, d, name, `{"format_version": 3, "parts": 1, "count": "many"}`)
		before := snapshot(t, d, "")
		_, readErr := d.Read(t.Context(), testName, false)
		_, verifyErr := d.Verify(t.Context(), testName)
		_, commitErr := d.Commit(t.Context(), passOf(webdatasetFormat, 2, "b"))
		for _, err := range []error{readErr, verifyErr, commitErr} {
			if err == nil || !strings.Contains(err.Error(), name+" has format version 3") {
				t.Errorf("got %v", err)
			}
		}
		wantSame(t, snapshot(t, d, ""), before)
	}
}
