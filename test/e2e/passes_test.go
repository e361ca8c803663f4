package e2e_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

var (
	extend    = []string{"--incremental_mode", "extend"}
	overwrite = []string{"--incremental_mode", "overwrite"}
)

func TestTwoRemovesAtOnceAreBothCarriedOut(t *testing.T) {
	s := newSite(t)
	s.Run(s.download("out", s.urls(0, 10))...)
	for row := 0; row < 8; row += 2 {
		first, second := s.Start(s.removeKey(row)...), s.Start(s.removeKey(row+1)...)
		first.Expect(0)
		second.Expect(0)
		s.expectPictures(10, upTo(row+2)...)
	}
	s.Run("verify", "out")
}

func TestARemoveDoesNotDropARetry(t *testing.T) {
	for _, when := range []string{"during", "after"} {
		t.Run(when, func(t *testing.T) {
			s := newSite(t)
			s.serve(func(picture int, _ *http.Request) bool { return picture%10 != 3 })
			s.Run(s.download("out", s.urls(0, 20))...)
			var waiting atomic.Bool
			s.serve(func(picture int, r *http.Request) bool {
				if picture == 13 {
					waiting.Store(true)
					<-r.Context().Done()
				}
				return true
			})
			retry := s.Start("retry", "out", "--causes", "all", "--timeout", "100")
			s.Await("the retry waits", waiting.Load)
			var remove *e2e.Process
			if when == "during" {
				remove = s.Start(s.removeKey(11)...)
				s.Await("the remove has begun", func() bool {
					return s.copies(11) == 0 || strings.Contains(s.Run("status", "out", "--json").Stdout, "removal")
				})
			}
			retry.KillGroup()
			retry.Wait()
			if when == "after" {
				remove = s.Start(s.removeKey(11)...)
			}
			remove.Expect(0)
			s.serve(func(int, *http.Request) bool { return true })
			s.Run("resume", "out")
			s.expectPictures(20, 11)
		})
	}
}

func TestTheWayOutOfARemoveOnAFullDiskWorks(t *testing.T) {
	s := newSite(t)
	const roomy = 8 << 20
	disk := testenv.Tmpfs(t, roomy)
	s.Must(os.Symlink(disk.Dir, s.Path("out")))
	s.Run(s.download("out", s.urls(0, 10))...)
	for row, freePages := range []int64{0, 1, 2, 4, 8} {
		var used syscall.Statfs_t
		s.Must(syscall.Statfs(disk.Dir, &used))
		disk.Grow((int64(used.Blocks-used.Bfree) + freePages) * int64(os.Getpagesize()))
		said := s.Start(s.removeKey(row)...).Expect(1).Stderr
		disk.Grow(roomy)
		switch {
		case strings.Contains(said, " resume "):
			s.Run("resume", "out")
		case strings.Contains(said, "again"):
			s.Run(s.removeKey(row)...)
		default:
			t.Fatalf("this names no way out: %s", said)
		}
		s.expectPictures(10, upTo(row+1)...)
	}
}

func TestRemoveNamesAShardWhoseMetadataHasAFlippedBit(t *testing.T) {
	s := newSite(t)
	s.Run(s.download("out", s.urls(0, 20))...)
	s.flipBit("out/00001.parquet", "h10.test") // compression leaves the first URL as it is
	s.Start("remove", "out", "--urls", s.Write("urls", s.url(10))).Expect(1, "shard 1")
}

func TestRemoveNamesAShardWhoseTarCameFromABackup(t *testing.T) {
	s := newSite(t)
	s.Run(s.download("out", s.urls(0, 20))...)
	backup := readText(s.World, "out/00001.tar")
	remove := []string{"remove", "out", "--urls", s.Write("urls", s.url(12))}
	s.Run(remove...)
	s.Write("out/00001.tar", backup)
	s.Start(remove...).Expect(1, "shard 1")
	s.Run("verify", "out", "--repair")
	s.expectPictures(20, 12)
}

func TestTheDuplicateThatStaysIsSound(t *testing.T) {
	s := newSite(t)
	s.Run(s.download("out", slices.Repeat(s.urls(0, 10), 2))...)
	s.Must(os.Truncate(s.Path("out/00000.tar"), 0))
	s.Start("remove", "out", "--duplicates", "exact").Expect(1, "shard 0")
	s.expectPictures(10)
}

func TestRepairKeepsThePicturesOfDeadLinks(t *testing.T) {
	for name, tc := range map[string]struct {
		file, text string
		header     bool
	}{
		"tar":         {file: "00000.tar", text: string(numbered(3))},
		"tar, header": {file: "00000.tar", text: string(numbered(3)), header: true},
		"Parquet":     {file: "00000.parquet", text: "h0.test"},
		"stats":       {file: "00000_stats.json", text: "{"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			download := s.download("out", s.urls(0, 10))
			if tc.header {
				download = append(download, "--header", "X-Token: secret", "--header_hosts", "*.test")
			}
			s.Run(download...)
			s.flipBit("out/"+tc.file, tc.text)
			s.serve(func(picture int, r *http.Request) bool {
				isLetIn := !tc.header || r.Header.Get("X-Token") == "secret"
				return isLetIn && picture%2 == 0
			})
			repair := []string{"verify", "out", "--repair"}
			if tc.header {
				// One flipped bit is mended with no request.
				s.Start(append(repair, "--assume_online")...).Wait()
				s.expectPictures(10)
				repair = append(repair, "--header", "X-Token: secret")
			}
			s.Run(repair...)
			s.expectPictures(10)
			s.Run("verify", "out")
		})
	}
}

func TestOverwriteChecksBeforeItDeletes(t *testing.T) {
	s := newSite(t)
	s.Run(s.download("out", s.urls(0, 10))...)
	spools := s.Write("file", "") + "/spools"
	s.Start(s.download("out", s.urls(10, 20), append(overwrite, "--spool_dir", spools)...)...).Expect(1, s.Path("file"))
	s.expectPictures(10)
	s.Run("verify", "out")
}

func TestAnOverwriteThatIsKilledWhileItDeletesResumesWithTheNewList(t *testing.T) {
	s := newSite(t)
	s.Run(s.download("out", s.urls(10, 70))...)
	p := s.Start(s.download("out", s.urls(0, 10), overwrite...)...)
	killWhen(p, func() bool { return !exists(s.Path("out/00001_stats.json")) })
	s.Run("resume", "out")
	s.expectPictures(70, upTo(70)[10:]...)
	s.Run("verify", "out")
}

func TestOfADownloadAndAnOverwriteOneWins(t *testing.T) {
	for _, delay := range []time.Duration{0, 40 * time.Millisecond, 400 * time.Millisecond} {
		t.Run(delay.String(), func(t *testing.T) {
			s := newSite(t)
			// The download cannot end before the overwrite has begun to fetch, or has refused.
			met := make(chan struct{})
			meet := sync.OnceFunc(func() { close(met) })
			s.serve(func(picture int, _ *http.Request) bool {
				if picture >= 30 {
					meet()
				}
				<-met
				return true
			})
			download := s.Start(s.download("out", s.urls(0, 30), "--timeout", "100")...)
			time.Sleep(delay)
			second := s.Start(s.download("out", s.urls(30, 60), overwrite...)...).Wait()
			meet()
			first := download.Wait()
			switch {
			case first.Code == second.Code:
				t.Fatalf("both exit %d:\n%s%s", first.Code, first.Stderr, second.Stderr)
			case second.Code == 0:
				s.expectPictures(60, upTo(30)...)
			default:
				s.expectPictures(60, upTo(60)[30:]...)
			}
			s.Run("verify", "out")
		})
	}
}

func TestResumeKeepsToTheRangeOfTheDownload(t *testing.T) {
	s := newSite(t)
	s.Run(s.download("out", s.urls(0, 30), "--range", "0-1")...)
	s.Run("resume", "out")
	s.expectPictures(30, upTo(30)[20:]...)
	s.Run("resume", "out", "--range", "all")
	s.expectPictures(30)
}

func TestResumeMendsTheCardAndSizesAfterTheLastCommit(t *testing.T) {
	s := newSite(t)
	s.Run(s.download("out", s.urls(0, 10))...)
	s.Run("index", "out")
	sizes := readText(s.World, "out/sizes.json")
	p := s.Start(s.download("out", s.urls(10, 20), extend...)...)
	killWhen(p, func() bool { return exists(s.Path("out/00001_stats.json")) })
	// In case that the kill came too late.
	s.Write("out/sizes.json", sizes)
	s.Must(os.Remove(s.Path("out/README.md")))
	s.Run("resume", "out")
	expectIndexed(s.World, 20)
}

func TestExtendAddsNothingTwice(t *testing.T) {
	s := newSite(t)
	s.Run(s.download("source", s.urls(0, 10))...)
	s.Run(s.download("source", s.urls(0, 10), extend...)...)
	export := []string{"export", "source", "--output_folder", "out"}
	s.Run(export...)
	s.expectPictures(10)
	s.Run("remove", "source", "--keys", s.Write("key", rowKey(1)))
	s.Run(append(export, extend...)...)
	s.expectPictures(10)
}

func TestARedirectToARemovedURLStaysOut(t *testing.T) {
	s := newSite(t)
	s.Run(s.download("out", s.urls(0, 10))...)
	s.Run("remove", "out", "--urls", s.Write("urls", s.url(4)))
	redirect := s.Web.URL("http", "short.test", "/x?redirect="+url.QueryEscape(s.url(4)))
	s.Run(s.download("out", []string{redirect, s.url(10)}, extend...)...)
	s.expectPictures(11, 4)
}

func TestTheHashOfARowThatIsGoneAlreadyStaysOut(t *testing.T) {
	s := newSite(t)
	s.Run(s.download("out", s.urls(0, 10))...)
	s.Run(append(s.removeKey(4), "--scrub")...)
	s.Start("remove", "out", "--hashes", s.Write("hashes", fmt.Sprintf("sha256 %x", sha256.Sum256(numbered(4))))).Expect(1, "nothing in --hashes", "were removed earlier")
	mirror := s.Web.URL("http", "mirror.test", "/pic/4")
	s.Run(s.download("out", []string{mirror, s.url(10)}, extend...)...)
	s.expectPictures(11, 4)
}

func TestThePlanOfAnExtensionThatLeftNoRecordHoldsUpNoOther(t *testing.T) {
	w := numberedWeb(t)
	downloadNumbered(w, numberedList(w, "list.csv", upTo(5)...), "out")
	// What a download leaves that is killed just before it records its list.
	w.Run(w.Job("prepare", numberedList(w, "killed.csv", 10), "plan", 10, "--incremental_mode", "extend", "--output_folder", "out")...)
	w.Must(os.Rename(w.Path("plan"), w.Path("out/_job/plan-1")))
	downloadNumbered(w, numberedList(w, "more.csv", 20, 21), "out", "--incremental_mode", "extend")
	if stats := w.Stats("out"); len(stats) != 2 || stats[1].Successes != 2 {
		t.Errorf("got %+v", stats)
	}
}

func TestOverwriteKnowsItsOwnFilesThatWereCutNearTheirStart(t *testing.T) {
	w := numberedWeb(t)
	downloadNumbered(w, numberedList(w, "list.csv", 0, 1), "out", "--output_format", "tfrecord")
	for name, size := range map[string]int64{"out/00000.tfrecord": 300, "out/00000_stats.json": 30} {
		w.Must(os.Truncate(w.Path(name), size))
		downloadNumbered(w, numberedList(w, "new.csv", 2), "out", "--output_format", "tfrecord", "--incremental_mode", "overwrite")
		w.Start("verify", "out").Expect(0, "0 bad")
	}
}
