package report

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"golang.org/x/net/html"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/message/webpage"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A recipe makes a dataset in which, of each ten rows, two are dead links on one
// host, one is no picture and one is a placeholder.
type recipe struct {
	format       string
	shards, rows int
	// caption is that of each shard's first row, and the end of its URL.
	caption string
}

var placeholder = testpic.PNG(0, 40, 40)

func hashOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func outcomeOf(id int) writer.Outcome {
	width, height := []int{90, 120, 160}[id%3], 120
	picture := placeholder
	switch id % 10 {
	case 1, 2:
		return writer.Outcome{Status: writer.FailedToDownload, Error: "HTTP Error 404: Not Found"}
	case 3:
		return writer.Outcome{Status: writer.FailedToResize, Error: "Image decoding error"}
	case 4:
		width, height = 10, 10
	default:
		picture = testpic.JPEG(uint64(id), width, height)
	}
	return writer.Outcome{Status: writer.Success, Image: picture, Hash: hashOf(picture), OriginalWidth: 4 * width, OriginalHeight: 4 * height}
}

func (rec recipe) run(t testing.TB) *writer.Dataset {
	d, err := writer.Open(t.Context(), t.TempDir(), "")
	check(t, err)
	schema := arrow.NewSchema([]arrow.Field{{Name: "caption", Type: arrow.BinaryTypes.String}, {Name: "url", Type: arrow.BinaryTypes.String}}, nil)
	for shard := range rec.shards {
		b := array.NewRecordBuilder(memory.DefaultAllocator, schema)
		for row := range rec.rows {
			caption, end := fmt.Sprintf("Hills at dusk, number %d", row), "a b%.jpg"
			if row == 0 {
				caption, end = rec.caption, rec.caption
			}
			b.Field(0).(*array.StringBuilder).Append(caption)
			b.Field(1).(*array.StringBuilder).Append(fmt.Sprintf("http://Host%d.test:8080/%s", (row%10+1)/2, end))
		}
		_, err := d.Commit(t.Context(), writer.Shard{
			ID: shard, Pass: 1, Schema: schema, Worker: fmt.Sprint("node", shard%2), Bytes: 1_500_000,
			Start:   time.Now().Add(-time.Duration(shard+1) * time.Minute),
			Layout:  shardfile.Layout{Format: rec.format, EncodeFormat: "jpg", ShardDigits: 5, RowsPerShard: rec.rows, Hash: "sha256"},
			Records: func(yield func(arrow.Record, error) bool) { yield(b.NewRecord(), nil) },
			Outcome: func(row int) (writer.Outcome, error) { return outcomeOf(shard*rec.rows + row), nil },
		})
		check(t, err)
	}
	return d
}

func render(t testing.TB, d *writer.Dataset, samples int) []byte {
	var page bytes.Buffer
	check(t, Write(t.Context(), d, &page, Options{Samples: samples, Explain: func(cause string) (string, string) {
		if strings.Contains(cause, "404") {
			return "dead link", "nothing helps"
		}
		return "", ""
	}}))
	return page.Bytes()
}

// sections returns the text of each element that has an id, with ▣ for a picture.
func sections(t testing.TB, page []byte) map[string]string {
	root, err := html.Parse(bytes.NewReader(page))
	check(t, err)
	found := map[string]string{}
	for node := range root.Descendants() {
		for _, attribute := range node.Attr {
			if attribute.Key != "id" {
				continue
			}
			var words []string
			for inner := range node.Descendants() {
				if inner.Type == html.TextNode {
					words = append(words, strings.Fields(inner.Data)...)
				} else if inner.Data == "img" {
					words = append(words, "▣")
				}
			}
			found[attribute.Val] = strings.Join(words, " ")
		}
	}
	return found
}

// wantText checks what sections hold. An empty text means that there is no such section.
func wantText(t testing.TB, got, want map[string]string) {
	t.Helper()
	for id, text := range want {
		if !strings.Contains(got[id], text) || text == "" && got[id] != "" {
			t.Errorf("#%s is %.400q, want %q", id, got[id], text)
		}
	}
}

func TestEveryFormat(t *testing.T) {
	for _, format := range []string{"webdataset", "files", "parquet", "tfrecord"} {
		got := sections(t, render(t, recipe{format, 3, 20, "first"}.run(t), 10))
		wantText(t, got, map[string]string{
			"figures": "Rows 60 Images saved 42 70.0% of the rows Failed to download 12 20.0% Failed to resize 6 10.0%",
			"causes":  "HTTP Error 404: Not Found dead link nothing helps 12 20.0% http://Host1.test:8080/a b%.jpg Image decoding error 6 10.0% http://Host2.test",
			"hosts":   "host1.test HTTP Error 404: Not Found 12 100.0% host2.test Image decoding error 6 50.0%",
			"workers": "node0 2 70.0% 0.2 node1 1 70.0% 0.1",
			"sides":   "under 64 6 14.3% 64–127 0 0.0% 128–255 0 0.0% 256–383 12 28.6% 384–511 24 57.1%",
			"aspects": "(3:4) 12 28.6% 0.91–1.1 (square) 18 42.9% 1.1–1.4 (4:3) 12 28.6%",
			"repeats": "▣ 6 times · 14.3% 40×40 " + hashOf(placeholder) + " Their sha256",
			"sheet":   "▣ first 0000200 · 480×480 http://Host0.test:8080/first",
			"sampled": "", "trouble": "",
		})
		if n := strings.Count(got["sheet"], "▣"); n != 10 {
			t.Errorf("%s: the sheet has %d pictures", format, n)
		}
	}
	wantText(t, sections(t, render(t, recipe{"dummy", 1, 10, ""}.run(t), 0)), map[string]string{
		"figures": "Rows 10", "sampled": "no metadata", "sheet": "", "trouble": "",
	})
}

func TestLargeDatasetIsSampled(t *testing.T) {
	d := recipe{"webdataset", 1, 10, ""}.run(t)
	for id := 1; id < 1000; id++ {
		for _, suffix := range []string{".tar", ".parquet", "_stats.json"} {
			check(t, os.Link(filepath.Join(d.Location(), "00000"+suffix), filepath.Join(d.Location(), fmt.Sprintf("%05d%s", id, suffix))))
		}
	}
	wantText(t, sections(t, render(t, d, 3)), map[string]string{
		"figures": "Rows 10,000", "sampled": "a sample: 2,560 rows (25.6%) from 256 shards", "sheet": "3 of 7,000 pictures",
	})
}

func TestShardsInDisorder(t *testing.T) {
	d := recipe{"webdataset", 5, 10, ""}.run(t)
	path := func(name string) string { return filepath.Join(d.Location(), name) }
	check(t, os.Remove(path("00000.tar")))
	check(t, os.Truncate(path("00001_stats.json"), 9))
	check(t, os.Truncate(path("00002.parquet"), 99))
	check(t, os.Remove(path("00003_stats.json"))) // still running
	theirs := `{"count": 10, "successes": 7, "start_time": 1.5, "end_time": 3.5, "status_dict": {"success": 7}}`
	check(t, os.WriteFile(path("00004_stats.json"), []byte(theirs), 0o666))
	wantText(t, sections(t, render(t, d, 6)), map[string]string{
		"figures": "Rows 30", "trouble": "2 shards could not be read", "sampled": "The data of 1 of the shards",
		"sheet": "6 of 21 pictures", "causes": "all other causes 3",
	})
}

func TestNothingDoneYet(t *testing.T) {
	d := recipe{}.run(t)
	if page := render(t, d, 0); !bytes.Contains(page, []byte("No shard is done yet")) {
		t.Errorf("the page is %s", page)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Write(ctx, d, &bytes.Buffer{}, Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after a cancel", err)
	}
	if err := Write(t.Context(), d, &bytes.Buffer{}, Options{Samples: -1}); err == nil {
		t.Error("-1 samples were accepted")
	}
}

func TestTotalsStayBounded(t *testing.T) {
	const shards, start = 60_000, 1.7e9
	all := newTotals()
	for id := range shards {
		at := start + float64(id*7919%shards)
		all.add(writer.ShardName{ID: id}, writer.Stats{
			Count: 10_000, Successes: 9_000, StartTime: at, EndTime: at + 1, Worker: fmt.Sprint(id),
			StatusDict: map[string]int{"timed out": 999, fmt.Sprint("no such host ", id): 1},
		}, nil)
	}
	if len(all.causes) > 2*maxCauses || len(all.workers) > maxWorkers || len(all.candidates) > 2*maxSurveyShards || len(all.Timeline.slots) > maxSlots {
		t.Errorf("holds %d causes, %d workers, %d shards and %d slots", len(all.causes), len(all.workers), len(all.candidates), len(all.Timeline.slots))
	}
	if n := all.causes["timed out"].rows; n != 999*shards {
		t.Errorf("%d timed out", n)
	}
	if sample := all.sample(maxSurveyRows); len(sample) != 25 || sample[0].name.ID > shards/4 || sample[24].name.ID < shards*3/4 {
		t.Errorf("the sample is %v", sample)
	}
	rates := all.Timeline.Rates()
	for _, rate := range rates {
		if math.Abs(rate.successes-9000) > 1e-3 || len(rates) < maxSlots/2 {
			t.Fatalf("a steady job has the rates %v", rates)
		}
	}
}

func TestWhatIsNoPictureGetsNoPreview(t *testing.T) {
	whole := testpic.JPEG(1, 300, 1)
	if webpage.Thumbnail(whole) == "" {
		t.Error("a thin picture has no preview")
	}
	hugeGIF := []byte("GIF89a\xff\xff\xff\xff\x00\x00\x00")
	for _, data := range [][]byte{nil, []byte("<svg/>"), whole[:len(whole)/2], hugeGIF} {
		if got := webpage.Thumbnail(data); got != "" {
			t.Errorf("%.20q has the preview %.40s", data, got)
		}
	}
}
