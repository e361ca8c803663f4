package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
)

const slowHost = "slow.test"

// slowList has four shards of 40 rows. Every other row is of one host, and the others have one each.
// Some of the slow host's rows repeat a URL, and some are dead.
func slowList(w *e2e.World) string {
	list := "url,caption\n"
	for number := range 160 {
		host, path := fmt.Sprint("h", number, ".test"), e2e.RowPath(number, "")
		if number%2 == 1 {
			host = slowHost
		}
		if number%40 == 39 {
			path = e2e.RowPath(number-2, "")
		}
		list += fmt.Sprintf("%s,row %d\n", w.Web.URL("http", host, path), number)
	}
	return w.Write("slow.csv", list)
}

// The slow host's rows would take over a minute at the first rate, and take a few seconds at the second.
var (
	crawling = []string{"--host_rate", "1", "--put_off_after", "0.5"}
	walking  = []string{"--host_rate", "40", "--put_off_after", "0.2"}
)

// stopInLastPass leaves a dataset whose shards are all done, with rows put off.
func stopInLastPass(w *e2e.World, dataset string, signal syscall.Signal, args ...string) {
	p := w.Start(args...)
	w.Await("the last pass has fetched a row", func() bool {
		workers := workersOf(w, dataset)
		return len(workers) == 1 && workers[0].Pass != "" && workers[0].Rows > 0
	})
	w.Must(syscall.Kill(-p.Process.Pid, signal))
	if r := p.Wait(); r.Code == 0 || causesOf(w, dataset)[row.CausePutOff] == 0 {
		w.T.Fatalf("it ended with no row put off: %+v", r)
	}
}

// expectEachAskedOnce allows for a few controls, and for a request that a stop cut short.
func expectEachAskedOnce(w *e2e.World, runs int) {
	const spare = 6
	w.T.Helper()
	extra := 0
	for number := 1; number < 160; number += 2 {
		if isLive := number%10 != 9; isLive {
			extra += max(w.Web.Hits(e2e.RowPath(number, ""))-runs, 0)
		}
	}
	if extra > spare {
		w.T.Errorf("the slow host had %d requests too many", extra)
	}
}

func TestALastPassGivesTheBytesOfARunThatWaits(t *testing.T) {
	w := world(t)
	list := slowList(w)
	w.Run(w.Job("download", list, "plain", 40)...)
	w.Start(w.Job("download", list, "out", 40, walking...)...).Expect(0, "148 images from 160 rows", "This run: 160 rows", "the last pass adds", "rows for "+slowHost)
	expectEachAskedOnce(w, 2)
	w.Same("plain", "out")
	w.Start("resume", "out").Expect(0, "Nothing to resume")
}

func TestTheDummyFormatHasNoLastPass(t *testing.T) {
	w := world(t)
	w.Run(w.Job("download", slowList(w), "out", 40, append(walking, "--output_format", "dummy")...)...)
	expectCauses(w, "out", map[string]int{"success": 148, notFound: 12})
}

func TestAStoppedLastPassIsShownAndResumed(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"interrupted": syscall.SIGINT, "killed": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			w := world(t)
			list := slowList(w)
			w.Run(w.Job("download", list, "plain", 40)...)
			stopInLastPass(w, "out", signal, w.Job("download", list, "out", 40, crawling...)...)
			w.Must(os.Remove(list))
			w.Run("verify", "out")

			var status struct {
				Usable, Complete bool
				SlowHosts        []struct {
					Host      string
					Rows      int
					PerSecond float64 `json:"requests_per_second"`
				} `json:"slow_hosts"`
			}
			w.Must(json.Unmarshal([]byte(w.Run("status", "out", "--json").Stdout), &status))
			want := fmt.Sprintf("{true false [{%s %d 1}]}", slowHost, causesOf(w, "out")[row.CausePutOff])
			if got := fmt.Sprint(status); got != want {
				t.Errorf("status is %s, want %s", got, want)
			}
			r := w.Start("status", "out").Expect(0, "rows for "+slowHost+", about 1m", "the dataset is usable")
			w.Follow(r, "To go on", "--host_rate", "0").Expect(0, "148 images from 160 rows")
			expectEachAskedOnce(w, 2)
			w.Same("plain", "out")
		})
	}
}

func TestOtherPassesLeaveTheLastPassWhatIsStillToDo(t *testing.T) {
	w := world(t)
	stopInLastPass(w, "out", syscall.SIGINT, w.Job("download", slowList(w), "out", 40, crawling...)...)
	w.Start("export", "out", "--output_folder", "early").Expect(0, "the export lacks what the last pass")
	w.Run("remove", "out", "--where", "caption == 'row 155'")
	w.Run("retry", "out", "--range", "1", "--host_rate", "0")
	more := w.Write("more.csv", "link,text\n"+w.Web.URL("http", "h0.test", e2e.RowPath(1000, ""))+",more\n")
	w.Run(w.Job("download", more, "out", 40, "--incremental_mode", "extend", "--url_col", "link", "--caption_col", "text")...)
	w.Must(os.Rename(w.Path("out/00002.tar"), w.Path("away.tar")))
	r := w.Start("resume", "out", "--host_rate", "0").Expect(0, "skipping shard 2", "Put off for slow hosts")
	w.Start("resume", "out").Expect(0, "Nothing to resume")
	w.Must(os.Rename(w.Path("away.tar"), w.Path("out/00002.tar")))
	w.Follow(r, "once that is back", "--host_rate", "0").Expect(0, "The whole dataset has 148 images")
	w.Run("verify", "out")
}

func TestWorkersWithNoSupervisorDoTheLastPass(t *testing.T) {
	w := world(t)
	list := slowList(w)
	w.Run(w.Job("download", list, "plain", 40)...)
	w.Run(w.Job("prepare", list, "plan", 40, walking...)...)
	worker := func(dataset string, flags ...string) []string {
		return slices.Concat([]string{"worker", "--input", "plan", "--output", dataset}, flags)
	}
	first, second := w.Start(worker("out", "--range", "0-1")...), w.Start(worker("out", "--range", "2-3")...)
	first.Expect(0)
	second.Expect(0)
	expectEachAskedOnce(w, 2)
	w.Same("plain", "out")
	w.Start(worker("out", "--range", "200-300")...).Expect(0, "--range 200-300 has no shard of the plan, which has shards 0-3")
	w.Start("launch", "--input", "plan", "--output", "out", "--range", "9").Expect(0, "which has shards 0-3")

	w.Must(os.Mkdir(w.Path("node"), 0o777))
	stopInLastPass(w, "again", syscall.SIGTERM, worker("again", append(crawling, "--spool_dir", "node")...)...)
	w.Must(os.RemoveAll(w.Path("node")))
	w.Start(worker("again", "--host_rate", "0")...).Expect(0, "the last pass adds")
	expectEachAskedOnce(w, 3)
	w.Same("plain", "again")
	if left, _ := filepath.Glob(w.Path("again/_job/last/*/*")); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestEstimateForeseesALastPass(t *testing.T) {
	w := world(t)
	job := w.Job("estimate", slowList(w), "out", 40, "--host_rate", "200")
	w.Start(append(job, "--put_off_after", "0.1")...).Expect(0, "a last pass adds those of "+slowHost)
	w.Start(append(job, "--json")...).Expect(0, `"last_pass": null`)
}
