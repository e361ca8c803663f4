package worker

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/stage"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

type listRow struct {
	URL     string      `json:"url"`
	Caption string      `json:"caption"`
	Hash    string      `json:"hash"`
	Boxes   [][]float64 `json:"boxes"`
}

func startWeb(t *testing.T, opts standin.Options) *standin.Web {
	testenv.Isolated(t)
	web, err := standin.Start(opts)
	must(t, err)
	t.Cleanup(web.Close)
	return web
}

// plannedRows cuts a plan of one shard, from rows whose URLs are paths. The first letter of a picture names its host.
func plannedRows(t *testing.T, web *standin.Web, rows []listRow, change func(*prepare.Config)) Options {
	var text strings.Builder
	for _, r := range rows {
		r.URL = web.URL("http", r.URL[len("/pic/"):][:1]+".test", r.URL)
		must(t, json.NewEncoder(&text).Encode(r))
	}
	dir, config := t.TempDir(), prepare.DefaultConfig()
	config.URLList, config.InputFormat, config.CaptionCol = []string{filepath.Join(dir, "list.jsonl")}, "jsonl", "caption"
	config.DNSServers, config.AllowAddresses, config.Timeout = []string{web.DNSAddr()}, []string{"127.0.0.0/8"}, 100*config.Timeout
	config.OutputFormat, config.ImageSize, config.NumberSamplePerShard = "webdataset", 32, len(rows)
	change(&config)
	must(t, os.WriteFile(config.URLList[0], []byte(text.String()), 0o666))
	list, err := prepare.OpenList(t.Context(), config, prepare.OpenOptions{})
	must(t, err)
	opts := Options{Plan: filepath.Join(dir, "plan"), Dataset: filepath.Join(dir, "images")}
	plan, err := prepare.Create(t.Context(), opts.Plan, list, 0)
	must(t, err)
	must(t, errors.Join(plan.Write(t.Context(), list, prepare.Hooks{}), list.Close()))
	return opts
}

// outcomesOf returns a line for each row, with all that it has but its key and URL.
func outcomesOf(t *testing.T, opts Options) (lines []string) {
	dataset, err := writer.Open(t.Context(), opts.Dataset, "")
	must(t, err)
	stored, err := dataset.Read(t.Context(), writer.ShardName{Digits: 5}, true)
	must(t, err)
	for i := range stored.Rows {
		o, err := stored.Outcome(i)
		must(t, err)
		lines = append(lines, fmt.Sprintf("%s|%s|%d|%x", o.Error, o.Status, o.Size, sha256.Sum256(o.Image)))
	}
	must(t, stored.Close())
	return lines
}

func TestRepeatsShareADownloadAndNothingElse(t *testing.T) {
	picture := testpic.JPEG(1, 80, 60)
	right := fmt.Sprintf("%x", sha256.Sum256(picture))
	var held atomic.Bool
	web := startWeb(t, standin.Options{Picture: func(string) []byte { return picture }, OnRequest: func(r *http.Request) {
		if held.Load() && r.URL.Path == "/pic/held" {
			<-r.Context().Done()
		}
	}})
	paths := []string{"/pic/a?", "/pic/held?", "/pic/gone?status=404&"}
	var repeated, distinct []listRow
	for _, r := range []listRow{
		{Hash: right}, {Hash: right}, {Hash: "00"}, {Hash: right, Boxes: [][]float64{{0, 0, 0.5, 0.5}}},
		{Hash: right, Boxes: [][]float64{{0.5, 0.5, 1, 1}}}, {Hash: right, Boxes: [][]float64{{0.5}}}, {Hash: right},
	} {
		for _, path := range paths {
			r.URL = path + "same"
			repeated = append(repeated, r)
			r.URL = fmt.Sprint(path, len(distinct))
			distinct = append(distinct, r)
		}
	}
	change := func(c *prepare.Config) {
		c.BBoxCol, c.VerifyHash, c.SaveResponseDetails = "boxes", []string{"hash", "sha256"}, true
	}
	alone := plannedRows(t, web, distinct, change)
	_, err := Run(t.Context(), alone)
	must(t, err)

	shared := plannedRows(t, web, repeated, change)
	held.Store(true)
	interruptAt(t, shared, stage.All(), 14)
	held.Store(false)
	_, err = Run(t.Context(), shared)
	must(t, err)
	want, got := outcomesOf(t, alone), outcomesOf(t, shared)
	if kinds := len(slices.Compact(slices.Sorted(slices.Values(want)))); !slices.Equal(got, want) || kinds != 6 {
		t.Errorf("got\n%s\nwant 6 kinds, and\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	// A 404 from before the run's first success is confirmed by a second request.
	if hits := web.Hits("/pic/gone?status=404&same"); hits > 2 {
		t.Errorf("the dead URL of 7 rows was asked %d times", hits)
	}
}

func TestRepeatsThatOutgrowTheMemoryForRows(t *testing.T) {
	web := startWeb(t, standin.Options{})
	// Each row weighs 40 KB, and the least worker has 16 MiB for them.
	path := "/pic/a?" + strings.Repeat("x", 10_000)
	opts := plannedRows(t, web, slices.Repeat([]listRow{{URL: path}}, 1000), func(c *prepare.Config) { c.MaxMemory = leastMemory })
	p, err := Run(t.Context(), opts)
	if hits := web.Hits(path); err != nil || p.Successes != 1000 || hits != 5 {
		t.Errorf("%+v, %v, in %d requests", p, err, hits)
	}
}

func TestRepeatsFarApartInAShardThatIsTooLargeToHold(t *testing.T) {
	web := startWeb(t, standin.Options{})
	padding := strings.Repeat("x", 10_000)
	var rows []listRow
	for i := range 600 {
		rows = append(rows, listRow{URL: fmt.Sprintf("/pic/a?%d%s", i, padding)})
	}
	// The first is held before the memory runs short, and the other after.
	repeated := []listRow{rows[0], rows[300]}
	opts := plannedRows(t, web, append(rows, repeated...), func(c *prepare.Config) { c.MaxMemory = leastMemory })
	p, err := Run(t.Context(), opts)
	if err != nil || p.Successes != 602 {
		t.Fatalf("%+v, %v", p, err)
	}
	for i, r := range repeated {
		if hits := web.Hits(r.URL); hits != 1 {
			t.Errorf("repeat %d was asked %d times", i, hits)
		}
	}
}

func TestHangingRowsOfEarlierShardsHoldUpNoOthers(t *testing.T) {
	web := startWeb(t, standin.Options{OnRequest: func(r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "hangs") {
			<-r.Context().Done()
		}
	}})
	// The least worker has room for 410 of these rows. Two shards take 300, and the third wants 150.
	padding := strings.Repeat("x", 10_000)
	var rows []listRow
	for i := range 300 {
		rows = append(rows, listRow{URL: fmt.Sprintf("/pic/%changs?%d%s", 'a'+i%25, i, padding)})
	}
	for i := range 150 {
		rows = append(rows, listRow{URL: fmt.Sprintf("/pic/z?%d%s", i, padding)})
	}
	opts := plannedRows(t, web, rows, func(c *prepare.Config) { c.MaxMemory, c.NumberSamplePerShard = leastMemory, 150 })
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	opts.Progress = func(p Progress) {
		if p.Successes == 150 {
			stop()
		}
	}
	if p, _ := Run(ctx, opts); p.Successes != 150 {
		t.Errorf("%d of the 150 live rows came while the others hung", p.Successes)
	}
}

func TestStoppingEarlyChangesOnlyTheBytesRead(t *testing.T) {
	testenv.Slow(t)
	const padding = 4 << 20
	bodies := map[string][]byte{
		"good":  testpic.JPEG(1, 80, 60),
		"small": append(testpic.JPEG(1, 20, 20), make([]byte, padding)...),
		"video": make([]byte, padding),
		"page":  append([]byte("<!DOCTYPE html>"), make([]byte, padding)...),
	}
	web := startWeb(t, standin.Options{Picture: func(name string) []byte { return bodies[name] }})
	var rows []listRow
	for _, name := range slices.Sorted(maps.Keys(bodies)) {
		rows = append(rows, listRow{URL: "/pic/" + name + "?speed=100000000", Hash: "00", Boxes: [][]float64{{0.5}}})
	}
	blocked := filepath.Join(t.TempDir(), "blocked.txt")
	must(t, os.WriteFile(blocked, fmt.Appendf(nil, "%x\n", sha256.Sum256(bodies["small"])), 0o666))

	for name, test := range map[string]struct {
		change func(*prepare.Config)
		small  string
		early  bool
	}{
		"a filter":      {func(*prepare.Config) {}, row.CauseSmall, true},
		"no reencoding": {func(c *prepare.Config) { c.DisableAllReencoding = true }, "", false},
		"hashes":        {func(c *prepare.Config) { c.VerifyHash = []string{"hash", "sha256"} }, row.CauseHashMismatch, false},
		"a block list":  {func(c *prepare.Config) { c.BlockHashes = blocked }, row.CauseBlockedHash, false},
		"bad boxes":     {func(c *prepare.Config) { c.BBoxCol = "boxes" }, row.CauseBox, false},
	} {
		opts := plannedRows(t, web, rows, func(c *prepare.Config) {
			c.MinImageSize, c.SaveResponseDetails = 50, true
			test.change(c)
		})
		p, err := Run(t.Context(), opts)
		must(t, err)
		got := outcomesOf(t, opts)
		size := fmt.Sprintf("|%d|", len(bodies["small"]))
		if !strings.HasPrefix(got[2], test.small+"|") || !strings.Contains(got[2], size) || (p.Bytes < 3*padding) != test.early {
			t.Errorf("%s: read %d bytes, and got %q", name, p.Bytes, got)
		}
		if test.early && (p.Successes != 1 || p.Causes[row.CauseDecode] != 1 || p.Causes[row.CausePage] != 1) {
			t.Errorf("%s: %+v", name, p)
		}
	}
}
