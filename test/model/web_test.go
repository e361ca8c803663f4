package model_test

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

// A link is a URL and the picture behind it.
type link struct {
	id      int
	url     string
	picture string
	target  *link // where the picture is served: the link itself, or the one it redirects to
	dead    atomic.Bool
	missed  bool // it has been dead since all work last ended, so a spool may hold its failure
}

func (l *link) hash() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(l.picture))) }

// A list is a csv file, or for an export the dataset that was downloaded from one.
type list struct {
	name      string
	links     []*link
	isDataset bool
	wanted    int // how many of its shards a command has asked for
}

func (l *list) shards() int { return (len(l.links) + shardSize - 1) / shardSize }

func (l *list) caption(row int) string { return fmt.Sprintf("%s-row-%d", l.name, row) }

type web struct {
	lists []*list

	mu       sync.Mutex
	links    []*link
	watchers []func()
}

func (w *web) serve(name string) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, watcher := range w.watchers {
		watcher()
	}
	id, err := strconv.Atoi(name)
	if err != nil || id >= len(w.links) || w.links[id].dead.Load() {
		return nil
	}
	return []byte(w.links[id].picture)
}

// atRequest calls do when the nth request from now on comes, before it is answered.
func (w *web) atRequest(n int, do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watchers = append(w.watchers, func() {
		n--
		if n == 0 {
			do()
		}
	})
}

func (w *web) stopWatching() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watchers = nil
}

// newLink mostly has a picture of its own, but may have another link's, or redirect to one.
func (s *sequence) newLink() *link {
	id := len(s.web.links)
	l := &link{id: id, picture: string(testpic.JPEG(uint64(id), 32, 24))}
	l.url = s.Web.URL("http", fmt.Sprintf("h%d.test", id%3), fmt.Sprint("/pic/", id))
	l.target = l
	switch {
	case id > 0 && s.chance(20):
		l.picture = pick(s, s.web.links).picture
	case id > 0 && !s.exports && s.chance(12):
		l.target = s.likelyRemovedLink().target
		l.picture = l.target.picture
		l.url += "?redirect=" + url.QueryEscape(l.target.url)
	}
	s.web.mu.Lock()
	defer s.web.mu.Unlock()
	s.web.links = append(s.web.links, l)
	return l
}

func (s *sequence) likelyRemovedLink() *link {
	gone := filter(s.rows, func(r *row) bool { return r.gone })
	if len(gone) > 0 && s.chance(60) {
		return pick(s, gone).link
	}
	return pick(s, s.web.links)
}

// newList overlaps the earlier lists, half of the time.
func (s *sequence) newList(rows int) *list {
	l := &list{name: fmt.Sprint("list", len(s.web.lists)), isDataset: s.exports}
	overlaps := len(s.web.lists) > 0 && s.chance(50)
	text := "url,caption,label\n"
	var described []string
	for row := range rows {
		var next *link
		// A link of its own makes the list differ from every other.
		if overlaps && row > 0 && s.chance(50) {
			next = s.likelyRemovedLink()
		} else {
			next = s.newLink()
		}
		l.links = append(l.links, next)
		text += fmt.Sprintf("%s,%s,class%d\n", next.url, l.caption(row), row%3)
		described = append(described, s.describe(next))
	}
	s.web.lists = append(s.web.lists, l)
	s.note("# %s has the links %s", l.name, strings.Join(described, " "))
	s.Write(l.name+".csv", text)
	if s.exports {
		s.Run(slices.Concat(s.downloadArgs(l), []string{"--output_folder", l.name, "--save_additional_columns", "label"})...)
	}
	return l
}

// describe gives 7 for link 7, 7>3 if it redirects to link 3, and 7=3 if it has the same picture.
func (s *sequence) describe(l *link) string {
	original := slices.IndexFunc(s.web.links, func(other *link) bool { return other.picture == l.picture })
	switch {
	case l.target != l:
		return fmt.Sprintf("%d>%d", l.id, l.target.id)
	case original != l.id:
		return fmt.Sprintf("%d=%d", l.id, original)
	}
	return strconv.Itoa(l.id)
}

// changeLinks lets this share of the links be dead from now on, and the others alive.
func (s *sequence) changeLinks(percent int) {
	var dead []int
	for _, l := range s.web.links {
		dies := l.target == l && s.chance(percent)
		l.dead.Store(dies)
		if dies {
			l.missed = true
			dead = append(dead, l.id)
		}
	}
	s.note("# the dead links are now %v", dead)
}
