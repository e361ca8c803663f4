package e2e_test

import (
	"bufio"
	"crypto/md5"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // many of these tests wait; a given flag still counts
	e2e.Main(m)
}

func world(t *testing.T) *e2e.World {
	t.Parallel()
	return e2e.New(t, standin.Options{})
}

// causesOf adds up the status_dict of a dataset.
func causesOf(w *e2e.World, dataset string) map[string]int {
	all := map[string]int{}
	for _, stats := range w.Stats(dataset) {
		for cause, rows := range stats.StatusDict {
			all[cause] += rows
		}
	}
	return all
}

func expectCauses(w *e2e.World, dataset string, want map[string]int) {
	w.T.Helper()
	if got := causesOf(w, dataset); !maps.Equal(got, want) {
		w.T.Fatalf("%s has %v, want %v", dataset, got, want)
	}
}

const notFound = "HTTP Error 404: Not Found"

func TestEveryWayGivesTheSameBytes(t *testing.T) {
	w := world(t)
	list := w.List("list.csv", 230, "")
	w.Start(w.Job("download", list, "one", 50)...).Expect(0, "207 images from 230 rows", "Failed, dead links: 23", notFound)
	expectCauses(w, "one", map[string]int{"success": 207, notFound: 23})
	if left, _ := filepath.Glob(w.Path("one/_job/plan/shards/*")); len(left) > 0 {
		t.Errorf("the plan was not deleted: %v", left)
	}

	w.Run(w.Job("prepare", list, "plan", 50, "--output_folder", "ranges")...)
	var workers []*e2e.Process
	for _, ids := range []string{"0-1", "1-3", "3-100"} {
		workers = append(workers, w.Start("worker", "--range", ids))
	}
	for _, p := range workers {
		p.Expect(0)
	}
	w.Same("one", "ranges")

	w.Run("worker", "--output", "ranks", "--rank", "0", "--world_size", "2", "--thread_count", "1")
	if n := len(w.Stats("ranks")); n != 3 {
		t.Errorf("rank 0 of 2 did %d of 5 shards", n)
	}
	w.Run("worker", "--output", "ranks")
	w.Same("one", "ranks")

	w.Run("launch", "--output", "launched", "--local_workers", "3")
	w.Same("one", "launched")

	odd := "it's $HOME %j\nfolder"
	commands := w.Run("launch", "--output", odd, "--local_workers", "2", "--dry_run").Stdout
	if _, err := os.Stat(w.Path(odd)); err == nil || strings.Count(commands, "\n") != 2 {
		t.Fatalf("a dry run must print a line a worker and start nothing:\n%s", commands)
	}
	w.StartCommand(exec.Command("sh", "-ec", commands)).Expect(0)
	w.Same("one", odd)

	requests := w.Web.Requests()
	w.Start(w.Job("download", list, "ranges", 50)...).Expect(0, "207 images", "Nothing was left")
	if w.Web.Requests() != requests {
		t.Error("a finished dataset was fetched again")
	}
}

func TestPythonReadsThePlanAndTheDataset(t *testing.T) {
	w := world(t)
	w.Run(w.Job("prepare", w.List("list.csv", 25, ""), "plan", 20)...)
	w.Run("worker", "--range", "0-100")
	got := testenv.Python(t, `
import sys, os, pyarrow as pa, pyarrow.parquet as pq, webdataset as wds
os.chdir(sys.argv[1])
print(pa.ipc.open_file("plan/shards/00001.arrow").read_all().schema.names)
meta = pq.read_table("images/00000.parquet")
print(meta.schema.names, meta.num_rows, meta["error_message"][9])
samples = list(wds.WebDataset("images/{00000..00001}.tar", shardshuffle=False).decode("pil"))
last = samples[-1]
print(len(samples), last["__key__"], last["jpg"].size, last["txt"], last["json"]["status"])`, w.Dir)
	want := `['caption', 'url']
['caption', 'url', 'key', 'status', 'error_message', 'width', 'height', 'original_width', 'original_height', 'exif', 'sha256'] 20 HTTP Error 404: Not Found
23 0000104 (64, 64) picture 24, é success
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestAPublishedRecipeRunsUnchanged(t *testing.T) {
	w := world(t)
	w.Must(os.Mkdir(w.Path("meta"), 0o777))
	testenv.Python(t, `
import sys, pyarrow as pa, pyarrow.parquet as pq
for part in range(2):
    pq.write_table(pa.table({"URL": [sys.argv[2]] * 3, "TEXT": ["NA", None, "007"], "similarity": [0.5, float("nan"), None],
        "hash": [2**62 + 1] * 3, "faces": [[], [[0.1, 0.1, 0.6, 0.6]], [[0.1, 0.2]]]}), f"{sys.argv[1]}/part-{part}.parquet")`,
		w.Path("meta"), w.Web.URL("http", "127.0.0.1", "/pic/a.jpg"))
	recipe := `"$0" --url_list meta --input_format "parquet" --url_col "URL" --caption_col "TEXT" --output_format webdataset \
		--output_folder data --processes_count 16 --thread_count 64 --image_size 384 --resize_only_if_bigger=True \
		--resize_mode="keep_ratio" --skip_reencode=True --save_additional_columns '["similarity","hash"]' --enable_wandb True --bbox_col faces`
	w.Env = append(w.Env, "IMG2DATASET_GO_PYTHON=no-such-python")
	w.StartCommand(exec.Command("sh", "-c", recipe, e2e.Binary())).Expect(0, "nothing is sent to W&B")
	got := testenv.Python(t, `
import sys, json, hashlib, tarfile
tar = tarfile.open(sys.argv[1])
for key in ("000010000", "000010001"):
    meta = json.load(tar.extractfile(key + ".json"))
    kept = hashlib.sha256(tar.extractfile(key + ".jpg").read()).hexdigest() == meta["sha256"]
    print(meta["hash"], meta["similarity"], tar.extractfile(key + ".txt").read(), kept)`, w.Path("data/00001.tar"))
	if want := "4611686018427387905 0.5 b'NA' True\n4611686018427387905 None b'' False\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	expectCauses(w, "data", map[string]int{"success": 4, "invalid bounding box": 2})
}

func TestImg2datasetsOwnFormWritesFiles(t *testing.T) {
	w := world(t)
	w.Write("urls.txt", w.Web.URL("http", "localhost", "/pic/a,b.jpg")+"\n")
	w.Run("urls.txt", "--encode-format", "png", "--noextract_exif")
	if got := slices.Sorted(maps.Keys(w.Digests("images"))); !slices.Equal(got, []string{"00000.parquet", "00000/000000000.json", "00000/000000000.png", "README.md"}) {
		t.Errorf("got %v", got)
	}
}

func TestEachBadLinkCostsOneRow(t *testing.T) {
	t.Parallel()
	good, banned := testpic.JPEG(1, 80, 60), testpic.JPEG(2, 80, 60)
	w := e2e.New(t, standin.Options{Picture: func(name string) []byte { return map[string][]byte{"good": good, "banned": banned}[name] }})
	list := "url,md5\n"
	add := func(url string, picture []byte) { list += fmt.Sprintf("%s,%X\n", url, md5.Sum(picture)) }
	for i, query := range []string{"", "gzip=1", "fail_first=1", "fault=hang", "fault=drip", "fault=endless", "fault=bomb", "fault=loop", "fault=cut", "header=X-Robots-Tag:noai"} {
		add(w.Web.URL("http", fmt.Sprint("h", i, ".test"), "/pic/good?"+query), good)
	}
	add(w.Web.URL("https", "dead.test", "/pic/good"), good)
	add(w.Web.URL("https", "badcert.test", "/pic/good"), good)
	add(w.Web.URL("https", "h.test", "/pic/good"), banned)
	add(w.Web.URL("https", "h.test", "/pic/banned"), banned)
	add("", good)
	add("ftp://h.test/a.jpg", good)
	w.Run(append(w.Network(), "--url_list", w.Write("list.csv", list), "--timeout", "2", "--max_bytes", "4MiB", "--verify_hash", "[md5,md5]",
		"--block_hashes", w.Write("banned.txt", fmt.Sprintf("\ufeff# placeholders\r\n%x  banned.jpg\r\n", md5.Sum(banned))))...)
	got := causesOf(w, "images")
	for cause, rows := range map[string]int{"success": 3, "hash mismatch": 1, "blocked by hash": 1, "Use of image disallowed by X-Robots-Tag directive": 1} {
		if got[cause] != rows {
			t.Errorf("want %d of %q in %v", rows, cause, got)
		}
	}
	if stats := w.Stats("images")[0]; stats.Count != 16 || stats.FailedToDownload != 13 {
		t.Errorf("got %+v", stats)
	}
}

func TestHeadersReachTheServerAndNoFile(t *testing.T) {
	w := world(t)
	r := w.Run(w.Job("download", w.List("list.csv", 2, ""), "out", 5, "--header", "Authorization: Bearer hush,1", "--header_hosts", "h1.test")...)
	if got := w.Web.Header(e2e.RowPath(1, "")).Get("Authorization"); got != "Bearer hush,1" {
		t.Errorf("the server got %q", got)
	}
	if found, _ := exec.Command("grep", "-r", "hush", w.Path("out")).Output(); len(found) > 0 || strings.Contains(r.Stdout+r.Stderr, "hush") {
		t.Errorf("the header was saved or shown: %s", found)
	}
}

func TestOnlyAProxyAndNoDNS(t *testing.T) {
	w := world(t)
	w.Env = append(w.Env, "http_proxy="+w.Web.ProxyURL(), "HTTPS_PROXY="+w.Web.ProxyURL(), "NO_PROXY=", "no_proxy=")
	w.Run("download", w.List("list.csv", 50, ""), "--dns_servers", "127.0.0.1:1")
	expectCauses(w, "images", map[string]int{"success": 45, notFound: 5})
}

func TestFewDescriptorsLoseNoRow(t *testing.T) {
	w := world(t)
	var list strings.Builder
	for row := range 1500 {
		fmt.Fprintln(&list, w.Web.URL("http", fmt.Sprint("h", row, ".test"), "/pic/a?delay=100ms"))
	}
	args := append(w.Network(), w.Write("list.txt", list.String()), "--number_sample_per_shard=10", "--image_size=8", "--output_format=webdataset")
	w.StartCommand(exec.Command("sh", append([]string{"-c", `ulimit -n 256 && exec "$0" "$@"`, e2e.Binary()}, args...)...)).Expect(0)
	expectCauses(w, "images", map[string]int{"success": 1500})
}

func TestAGuardThatRefusesEveryRowFinishesNothing(t *testing.T) {
	w := world(t)
	w.Start("download", w.List("list.csv", 300, ""), "--dns_servers", w.Web.DNSAddr(), "--number_sample_per_shard", "10").
		Expect(1, "--allow_addresses", "unfinished: shards 0-")
	if n := len(w.Stats("images")); n > 0 || w.Web.Requests() > 0 {
		t.Errorf("%d shards are done, after %d requests", n, w.Web.Requests())
	}
}

func TestDownloadPreparesOnlyALittleAhead(t *testing.T) {
	w, g := gated(t, 1)
	cmd := exec.Command(e2e.Binary(), append(w.Network(), "--url_list", "-", "--input_format", "txt", "--number_sample_per_shard", "50000", "--timeout", "100")...)
	in, err := cmd.StdinPipe()
	w.Must(err)
	p := w.StartCommand(cmd)
	feed := func(rows int) {
		out := bufio.NewWriter(in)
		for row := range rows {
			if _, err := fmt.Fprintln(out, w.Web.URL("http", "h.test", fmt.Sprint("/pic/a?row=", row))); err != nil {
				return
			}
		}
		_ = out.Flush() // the awaits show if nothing came
	}
	letRun := func(seconds float64) {
		until := beatSeconds(w, "images") + seconds
		w.Await("the worker has run for a while", func() bool { return beatSeconds(w, "images") > until })
	}
	// Until a row has worked, the plan runs far ahead in search of one.
	feed(150_000)
	w.Await("one row has worked", func() bool { return g.waiting.Load() > 0 && statusOf(w, "images").Rows > 0 })
	letRun(2)
	go feed(math.MaxInt)
	letRun(3)
	if shards, _ := filepath.Glob(w.Path("images/_job/plan/shards/*.arrow")); len(shards) == 0 || len(shards) > 8 {
		t.Errorf("the plan has %d shards", len(shards))
	}
	w.Must(p.Process.Signal(os.Interrupt))
	p.Expect(130)
}

func TestWorkersWaitForPrepareAndNoticeItsDeath(t *testing.T) {
	w := world(t)
	text, err := os.ReadFile(w.List("list.csv", 40_000, "status=404"))
	w.Must(err)
	cmd := exec.Command(e2e.Binary(), w.Job("prepare", "-", "plan", 30_000, "--input_format", "csv")...)
	in, err := cmd.StdinPipe()
	w.Must(err)
	prepare := w.StartCommand(cmd)
	_, err = in.Write(text)
	w.Must(err)
	w.Await("there is a plan", func() bool { _, err := os.Stat(w.Path("plan/config.json")); return err == nil })
	worker := w.Start("worker", "--range", "1")
	w.Await("the worker waits", func() bool { return beatSeconds(w, "images") > 0 })
	w.Must(prepare.Process.Signal(os.Interrupt))
	prepare.Expect(130)
	worker.Expect(1, "prepare")
}

func TestASmallDNSServerLosesNoRowAndIsNamed(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, standin.Options{DNSRate: 40})
	var list strings.Builder
	for row := range 800 {
		fmt.Fprintln(&list, w.Web.URL("http", fmt.Sprint("h", row, ".test"), "/pic/a"))
	}
	w.Start(append(w.Network(), w.Write("list.txt", list.String()), "--output_format=dummy", "--disable_all_reencoding")...).
		Expect(0, "800 images", "--dns recursive")
}
