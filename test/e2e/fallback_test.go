package e2e_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

var withFallback = []string{"--fallback_url_col", "spare"}

// servedRows gives each row's cause or, if it has a picture, its served_by.
func servedRows(w *e2e.World, location string) (rows []string) {
	dataset, err := writer.Open(w.T.Context(), w.Path(location), "")
	w.Must(err)
	for id := range len(w.Stats(location)) {
		shard, err := dataset.Read(w.T.Context(), writer.ShardName{ID: id, Digits: 5}, false)
		w.Must(err)
		for number := range shard.Rows {
			o, err := shard.Outcome(number)
			w.Must(err)
			rows = append(rows, cmp.Or(o.Error, fmt.Sprint(o.Columns[row.ServedByColumn])))
		}
		w.Must(shard.Close())
	}
	return rows
}

func expectServed(w *e2e.World, dataset string, want ...string) {
	w.T.Helper()
	if got := servedRows(w, dataset); !slices.Equal(got, want) {
		w.T.Fatalf("%s has\n%q, want\n%q", dataset, got, want)
	}
}

// spareList takes a URL and a fallback for each row, as HOST/PICTURE?QUERY.
func spareList(w *e2e.World, name string, rows ...[2]string) string {
	list := "caption,url,spare\n"
	for number, urls := range rows {
		list += fmt.Sprint("row ", number)
		for _, url := range urls {
			list += "," + spareURL(w, url)
		}
		list += "\n"
	}
	return w.Write(name, list)
}

func spareURL(w *e2e.World, short string) string {
	host, picture, found := strings.Cut(short, "/")
	if !found {
		return short
	}
	return w.Web.URL("http", host+".test", "/pic/"+picture)
}

func TestAFallbackServesWhereTheFirstURLIsEmptyOrDead(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, standin.Options{Picture: func(name string) []byte {
		if name == "junk" {
			return numbered(0)[:30]
		}
		return numberedByName(name)
	}})
	const optOut, busy = "?header=X-Robots-Tag:noai", "HTTP Error 503: Service Unavailable"
	var rows [][2]string
	var want []string
	for _, r := range [][3]string{
		{"a/1", "b/2?unasked", "url"},
		{"", "b/3", "fallback_url"},
		{"c/4?status=404", "b/5", "fallback_url"},
		{"c/4?status=404", "b/6", "fallback_url"},
		{"c/4?status=404", "b/6", "fallback_url"},
		{"c/4?status=404", "", notFound},
		{"dead/7", "b/8", "fallback_url"},
		{"d/9?fault=html", "b/10", "fallback_url"},
		{"d/junk", "b/12", "fallback_url"},
		{"", "", row.CauseEmptyURL},
		{"e/13" + optOut, "b/2?unasked", row.CauseOptOut},
		{"blocked/14", "b/2?unasked", row.CauseBlocked},
		{"f/99", "b/2?unasked", row.CauseBlockedHash},
		{"dead/15", "e/16" + optOut, row.CauseOptOut},
		{"dead/17", "blocked/18", row.CauseBlocked},
		{"dead/19", "f/99", row.CauseBlockedHash},
		{"g/20?status=503", "c/21?status=404", busy},
		{"c/22?status=404", "h/23?status=503", busy},
	} {
		rows = append(rows, [2]string{r[0], r[1]})
		want = append(want, r[2])
	}
	flags := append([]string{
		"--block_hosts", w.Write("hosts.txt", "blocked.test\n"),
		"--block_hashes", w.Write("hashes.txt", fmt.Sprintf("sha256\n%x\n", sha256.Sum256(numbered(99)))),
	}, withFallback...)
	w.Run(w.Job("download", spareList(w, "list.csv", rows...), "out", 10, flags...)...)
	expectServed(w, "out", want...)
	if hits := w.Web.Hits("/pic/2?unasked"); hits > 0 {
		t.Errorf("a fallback was asked %d times for a row that needed none or was refused", hits)
	}
	w.Run("verify", "out")
}

func TestRetryAndRepairNeedNoListForFallbacks(t *testing.T) {
	w := numberedWeb(t)
	list := spareList(w, "list.csv", [2]string{"dead/1", "a/2?fail_first=2"}, [2]string{"", "b/3"}, [2]string{"c/4", "b/5"})
	w.Run(w.Job("download", list, "out", 10, withFallback...)...)
	w.Must(os.Remove(list))
	w.Run("retry", "out")
	expectServed(w, "out", "fallback_url", "fallback_url", "url")
	copyFolder(w, "out", "before")
	w.Must(os.Truncate(w.Path("out/00000.tar"), 100))
	w.Run("verify", "out", "--repair")
	w.Same("before", "out")
}

func TestRemoveFindsAndBansFallbacks(t *testing.T) {
	w := numberedWeb(t)
	list := spareList(w, "list.csv", [2]string{"dead/1", "a/2"}, [2]string{"", "b/3"}, [2]string{"c/4", "d/5"})
	w.Run(w.Job("download", list, "out", 10, withFallback...)...)
	w.Run("remove", "out", "--urls", w.Write("urls.txt", spareURL(w, "a/2")), "--hosts", w.Write("hosts.txt", "b.test"))
	asked := w.Web.Hits("/pic/2") + w.Web.Hits("/pic/3")
	more := spareList(w, "more.csv", [2]string{"dead/6", "a/2"}, [2]string{"", "b/3"}, [2]string{"dead/1", "d/7"}, [2]string{"c/8", "a/2"})
	w.Run(w.Job("download", more, "out", 10, slices.Concat(withFallback, extending)...)...)
	before := row.CauseRemovedBefore
	expectServed(w, "out", row.CauseRemovedURL, row.CauseRemovedHost, "url", before, before, before, "url")
	if again := w.Web.Hits("/pic/2") + w.Web.Hits("/pic/3") - asked; again > 0 {
		t.Errorf("removed URLs were asked %d more times", again)
	}
}

func TestFallbacksOnASlowHostAreParkedAndPutOff(t *testing.T) {
	w := numberedWeb(t)
	var rows [][2]string
	for number := range 120 {
		first := fmt.Sprintf("h%d/%d", number, number)
		if number%2 == 1 {
			first += "?status=404"
		}
		rows = append(rows, [2]string{first, fmt.Sprint("slow/", 1000+number)})
	}
	list := spareList(w, "list.csv", rows...)
	w.Run(w.Job("download", list, "plain", 40, withFallback...)...)
	expectCauses(w, "plain", map[string]int{"success": 120})

	w.Run(w.Job("download", list, "parked", 40, append([]string{"--host_rate", "30", "--put_off_after", "0"}, withFallback...)...)...)
	w.Same("plain", "parked")

	stopInLastPass(w, "out", syscall.SIGKILL, w.Job("download", list, "out", 40, slices.Concat(crawling, withFallback)...)...)
	w.Must(os.Remove(list))
	w.Run("resume", "out", "--host_rate", "0")
	w.Same("plain", "out")
}

func TestASpooledFallbackThatIsRemovedMeanwhileStaysOut(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	w := e2e.New(t, standin.Options{Picture: numberedByName, OnRequest: func(r *http.Request) {
		if r.URL.Path == "/pic/9" {
			select {
			case <-gate:
			case <-r.Context().Done():
			}
		}
	}})
	list := spareList(w, "list.csv", [2]string{"dead/1", "a/2"}, [2]string{"b/3", ""}, [2]string{"dead/4", "a/2"}, [2]string{"c/9", ""})
	download := w.Start(w.Job("download", list, "out", 2, withFallback...)...)
	w.Await("only the last row is left", func() bool {
		workers := workersOf(w, "out")
		return len(w.Stats("out")) == 1 && len(workers) == 1 && workers[0].Rows == 3
	})
	w.Must(syscall.Kill(-download.Process.Pid, syscall.SIGINT))
	download.Wait()
	w.Start("remove", "out", "--where", "caption == 'row 0'").Wait()
	close(gate)
	w.Run("resume", "out")
	expectServed(w, "out", row.CauseRemovedWhere, "url", row.CauseRemovedBefore, "url")
}
