package writer

import (
	"os"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

const captionsFile = "00002/metadata.jsonl"

func captioned(format string, captions ...string) Shard {
	var rows [][]string
	for _, caption := range captions {
		rows = append(rows, []string{caption, "http://host.test/"})
	}
	return shardOf(format, texts([]string{"caption", "url"}, rows...), "a")
}

func TestEmptyCaptionsOfSavedSamplesAreCounted(t *testing.T) {
	bare := shardOf(filesFormat, texts([]string{"url"}, []string{"http://host.test/"}), "a")
	for want, shard := range []Shard{bare, testShard(parquetFormat, 5, "a"), captioned(dummyFormat, "", "", " \t\u00a0", "", "0")} {
		if stats := commit(t, onDisk(t), shard); stats.EmptyCaptions != want || stats.CaptionsFile {
			t.Errorf("want %d empty captions and no file of them, got %+v", want, stats)
		}
	}
}

func TestTheCaptionsFileFollowsRemovals(t *testing.T) {
	eachStore(t, func(t *testing.T, fresh func() *Dataset) {
		d, shard := fresh(), captioned(filesFormat, "first", "failed", "last")
		for pass, want := range []string{"first last", "last", "", "first last"} {
			shard.Pass = pass + 1
			shard.Outcome = func(index int) (Outcome, error) {
				if index < 2*(pass%3) {
					return row.Removed(Outcome{}, row.Scrubbed(row.CauseRemovedKey)), nil
				}
				return testOutcome(index, "a"), nil
			}
			commit(t, d, shard)
			wantSound(t, d)
			text, isThere := content(t, d)[captionsFile]
			var got []string
			for line := range strings.Lines(text) {
				got = append(got, strings.Split(line, `"`)[7])
			}
			if strings.Join(got, " ") != want || isThere != (want != "") {
				t.Errorf("pass %d wrote %q, want %q", shard.Pass, text, want)
			}
		}
	})
}

func TestADamagedCaptionsFileIsFound(t *testing.T) {
	d := onDisk(t)
	commit(t, d, captioned(filesFormat, "first"))
	for _, damage := range []func(string) error{func(name string) error { return os.Truncate(name, 9) }, os.Remove} {
		check(t, damage(d.store.Location(captionsFile)))
		if verdict := must(d.Verify(t.Context(), testName)); len(verdict.Problems) != 1 || !strings.Contains(verdict.Problems[0], captionsFile) {
			t.Errorf("the verdict is %+v", verdict)
		}
	}
}

func TestADatasetWithoutCaptionsFilesGetsNone(t *testing.T) {
	const theirs = `{"file_name":"000020000.jpg"}`
	d := copyOf(t, "testdata/v1/"+filesFormat)
	putFile(t, d, captionsFile, theirs)
	commit(t, d, passOf(filesFormat, 2, "b"))
	next := testShard(filesFormat, 5, "a")
	next.ID = 3
	if stats := commit(t, d, next); stats.CaptionsFile {
		t.Error("a new shard has the file")
	}
	check(t, d.Clear(t.Context()))
	wantSame(t, snapshot(t, d, ""), map[string]string{captionsFile: theirs})
}
