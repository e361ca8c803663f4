package e2e_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
)

// A site serves numbered(N) as /pic/N, to the requests that its rule lets through.
type site struct {
	*e2e.World
	rule atomic.Pointer[func(picture int, r *http.Request) bool]
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{}
	s.serve(func(int, *http.Request) bool { return true })
	s.World = e2e.New(t, standin.Options{Picture: numberedByName, OnRequest: func(r *http.Request) {
		var picture int
		_, err := fmt.Sscanf(r.URL.Path, "/pic/%d", &picture)
		if err == nil && !(*s.rule.Load())(picture, r) {
			r.URL.Path = "/dead"
		}
	}})
	return s
}

func (s *site) serve(rule func(picture int, r *http.Request) bool) { s.rule.Store(&rule) }

func (s *site) url(picture int) string {
	return s.Web.URL("http", fmt.Sprintf("h%d.test", picture), fmt.Sprint("/pic/", picture))
}

// urls gives those of the pictures from first up to end.
func (s *site) urls(first, end int) (urls []string) {
	for picture := first; picture < end; picture++ {
		urls = append(urls, s.url(picture))
	}
	return urls
}

// download is the command that stores these URLs as they are, in shards of ten.
func (s *site) download(dataset string, urls []string, flags ...string) []string {
	text := strings.Join(urls, "\n") + "\n"
	list := s.Write(fmt.Sprintf("%.4x.txt", sha256.Sum256([]byte(text))), text)
	return slices.Concat([]string{
		"download", "--url_list", list, "--output_folder", dataset, "--number_sample_per_shard", "10", "--disable_all_reencoding",
	}, s.Network(), flags)
}

// copies counts a picture in all the files of "out".
func (s *site) copies(picture int) (n int) {
	for _, content := range allFiles(s.World, "out") {
		n += strings.Count(string(content), string(numbered(picture)))
	}
	return n
}

// expectPictures ends the test unless "out" holds each picture below end once, but for these.
func (s *site) expectPictures(end int, absent ...int) {
	s.T.Helper()
	for picture := range end {
		want := 1
		if slices.Contains(absent, picture) {
			want = 0
		}
		if got := s.copies(picture); got != want {
			s.T.Fatalf("picture %d is there %d times, want %d", picture, got, want)
		}
	}
}

func (s *site) removeKey(row int) []string {
	return []string{"remove", "out", "--keys", s.Write(fmt.Sprint("key", row), rowKey(row))}
}

// flipBit changes the middle of the first place where a file has this text.
func (s *site) flipBit(name, text string) {
	content := []byte(readText(s.World, name))
	at := strings.Index(string(content), text)
	if at < 0 {
		s.T.Fatalf("%s lacks %.40q", name, text)
	}
	content[at+len(text)/2] ^= 1
	s.Write(name, string(content))
}

// killWhen looks as often as it can, since the moment is short.
func killWhen(p *e2e.Process, holds func() bool) {
	for start := time.Now(); !holds() && time.Since(start) < e2e.Patience; {
		time.Sleep(50 * time.Microsecond)
	}
	p.KillGroup()
	p.Wait()
}
