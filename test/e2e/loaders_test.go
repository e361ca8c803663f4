package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func readText(w *e2e.World, name string) string {
	w.T.Helper()
	text, err := os.ReadFile(w.Path(name))
	w.Must(err)
	return string(text)
}

// expectIndexed holds sizes.json and the card of "out" against its stats files.
func expectIndexed(w *e2e.World, samples int) {
	w.T.Helper()
	var got map[string]int
	w.Must(json.Unmarshal([]byte(readText(w, "out/sizes.json")), &got))
	want, sum := map[string]int{}, 0
	for id, stats := range w.Stats("out") {
		want[fmt.Sprintf("%05d.tar", id)] = stats.Successes
		sum += stats.Successes
	}
	if card := readText(w, "out/README.md"); !maps.Equal(got, want) || sum != samples || !strings.Contains(card, fmt.Sprintf(`"%d samples`, sum)) {
		w.T.Fatalf("want %d samples as %v, got %v and\n%s", samples, want, got, card)
	}
}

func TestThePageOnLoadersWorks(t *testing.T) {
	w := world(t)
	testenv.Python(t, "") // it must be there
	w.Run(w.Job("download", w.List("list.csv", 20, ""), "images", 9)...)
	w.Env = append(w.Env, "HF_HOME="+w.Path("cache"), "HF_HUB_OFFLINE=1", "USE_TORCH=0")
	page := e2e.Manual(t, "docs/datasets.md#training-on-a-dataset")
	for _, block := range regexp.MustCompile("(?s)```python\n(.*?)```").FindAllStringSubmatch(page, 2) {
		got := w.StartCommand(exec.Command(filepath.Join(testenv.ToolsDir(), "bin/python"), "-c", block[1])).Expect(0, "(64, 64) picture 18, é http://")
		if strings.Count(got.Stdout, "(64, 64) picture") != 18 {
			t.Errorf("%s\nprints\n%s", block[1], got.Stdout)
		}
	}
}

func TestLaterRunsKeepTheIndexCurrent(t *testing.T) {
	w := world(t)
	w.Run(w.Job("prepare", w.List("list.csv", 10, ""), "plan", 3)...)
	w.Run("worker", "--input", "plan", "--output", "out", "--range", "0-1")
	w.Start("index", "out").Expect(0, "6 samples in 2 shards", "Unfinished, and so not in it yet: shards 2-3")
	w.Run("worker", "--input", "plan", "--output", "out", "--range", "2")
	expectIndexed(w, 9)
	w.Start("launch", "--input", "plan", "--output", "out").Expect(0, "counts no sample in shard 3")
	w.Start("index", "out", "--json").Expect(0, `"empty": "3"`)

	w.Run(w.Job("download", w.List("more.csv", 2, "more=1"), "out", 3, "--incremental_mode", "extend")...)
	expectIndexed(w, 11)
	w.Run("remove", "out", "--keys", w.Write("keys.txt", "000001\n"))
	expectIndexed(w, 10)
	w.Run("verify", "out")

	w.Run(w.Job("download", "more.csv", "out", 3, "--incremental_mode", "overwrite")...)
	if _, err := os.Stat(w.Path("out/sizes.json")); err == nil || !strings.Contains(readText(w, "out/README.md"), `"2 samples`) {
		t.Error("overwrite left the old index or card")
	}
	w.Write("out/sizes.json", `{"small": 64}`)
	w.Write("out/README.md", "mine")
	w.Start("index", "out").Expect(1, "sizes.json is not one that index wrote", "README.md was written or edited by someone else")
}

func TestOneJobGivesOneCard(t *testing.T) {
	w := world(t)
	list := w.List("list.csv", 6, "")
	w.Run(w.Job("download", list, "clean", 3, "--header", "X-Key: 1", "--header_hosts", "*", "--local_workers", "2")...)
	w.Run(w.Job("prepare", list, "plan", 3)...)
	w.Run("worker", "--input", "plan", "--output", "out", "--range", "1")
	if _, err := os.Stat(w.Path("out/README.md")); err == nil {
		t.Error("a worker wrote the card while a shard was missing")
	}
	for range 2 { // the second time, as if it had been killed just before the card
		w.Must(os.RemoveAll(w.Path("out/README.md")))
		w.Run("worker", "--input", "plan", "--output", "out", "--range", "0")
		if got, want := readText(w, "out/README.md"), readText(w, "clean/README.md"); got != want || !strings.Contains(got, "--url_list=list.csv") {
			t.Errorf("the card is\n%s\nwant\n%s", got, want)
		}
	}
	w.Must(os.Remove(w.Path("out/README.md")))
	w.Must(os.Symlink("README.md", w.Path("out/README.md")))
	w.Start("launch", "--input", "plan", "--output", "out").Expect(0, "may be out of date")
}

func TestAnInterruptedRunKeepsTheIndexCurrent(t *testing.T) {
	w, g := gated(t, 2)
	job := w.Job("download", liveList(w, 6), "out", 2, "--timeout", "100")
	w.Run(append(slices.Clone(job), "--range", "0")...)
	w.Run("index", "out")
	g.reset(2)
	w.Run(append(slices.Clone(job), "--range", "1")...)
	// Shard 1 arrives behind the index's back, as from a run that was killed.
	w.Write("out/sizes.json", "{\n\t\"00000.tar\": 2\n}\n")
	g.reset(0)
	waiting := g.waiting.Load()
	p := w.Start(job...)
	w.Await("a request is held", func() bool { return g.waiting.Load() > waiting })
	w.Must(p.Process.Signal(syscall.SIGTERM))
	p.Expect(128 + int(syscall.SIGTERM))
	expectIndexed(w, 4)
}

func TestImageFolder(t *testing.T) {
	w := world(t)
	list := "url,caption,id,status\n"
	for row, label := range []string{"7", "007", "Cat", "cat", "../up", "", "cat", "cat", "cat", "lost"} {
		list += fmt.Sprintf("%s,c,k%d,%s\n", w.Web.URL("http", "a.test", e2e.RowPath(row, "")), row%3, label)
	}
	job := w.Job("download", w.Write("list.csv", list), "out", 3, "--output_format", "imagefolder")
	w.Start(job...).Expect(2, "needs --label_col")
	w.Start(append(slices.Clone(job), "--label_col", "kind")...).Expect(1, "--label_col", "kind")
	// The dataset has a column of this name, so the label is saved as list_status.
	w.Run(append(job, "--label_col", "status", "--key_col", "id")...)
	expect := func(want string) {
		t.Helper()
		got := regexp.MustCompile(`@[0-9a-f]{32}`).ReplaceAllString(strings.Join(slices.Sorted(maps.Keys(w.Digests("out/images"))), " "), "@HASH")
		classes, err := os.ReadDir(w.Path("out/images"))
		w.Must(err)
		if got != want || slices.ContainsFunc(classes, func(class os.DirEntry) bool { return !strings.Contains(got, class.Name()[:min(3, len(class.Name()))]) }) {
			t.Fatalf("got  %s in %v\nwant %s", got, classes, want)
		}
	}
	const rest = "cat/k0.00001-0.jpg cat/k0.00002-0.jpg cat/k1.00002-1.jpg cat/k2.00002-2.jpg up@HASH/k1.00001-1.jpg"
	expect("007/k1.00000-1.jpg 7/k0.00000-0.jpg @empty/k2.00001-2.jpg Cat@1/k2.00000-2.jpg " + rest)

	w.Run("remove", "out", "--where", "list_status = 'Cat' or list_status = '007'", "--scrub")
	w.Must(os.Remove(w.Path("out/images/cat/k1.00002-1.jpg")))
	w.Start("verify", "out", "--repair").Expect(0, "lacks sample")
	expect("7/k0.00000-0.jpg @empty/k2.00001-2.jpg " + rest)
}
