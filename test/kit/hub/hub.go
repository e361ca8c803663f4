// Package hub is a stand-in for the Hugging Face Hub on loopback, which the
// huggingface_hub client reads too. It is no kinder than the real one: listings
// come in pages, large files lie on another host behind addresses that expire,
// and requests are rationed.
package hub

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Token is the one that may read gated and private datasets. StrangerToken is
// valid, and may not. Any other is refused, even for a public dataset.
const (
	Token         = "hf_member0123456789"
	StrangerToken = "hf_stranger0123456789"
)

// Access says who may read a dataset.
type Access int

// A Gated dataset shows its listing to all. A Private one seems not to exist.
const (
	Public Access = iota
	Gated
	Private
)

// Options shapes a Hub. The zero value has no limits.
type Options struct {
	// PageSize is the length of a listing's pages; 0 means 1,000.
	PageSize int
	// Quota is how many requests of each kind, API and resolve, are answered
	// before one is told to wait a second. Those that come sooner get a 429 too.
	Quota int
	// SignedUses is how many requests a signed address lasts for.
	SignedUses int
	// IgnoreRanges makes the CDN answer 200, with the whole file.
	IgnoreRanges bool
	// MirrorOf makes it a mirror, which serves files itself and leaves this site in its links.
	MirrorOf string
}

// Counts says what a Hub has been asked.
type Counts struct {
	API, Resolve, CDN int
	// Limited counts the 429s, Expired the signed addresses that were refused,
	// and Leaks the requests that brought the CDN a token.
	Limited, Expired, Leaks int
	// Bytes is what the CDN was asked for, whether or not the client took it.
	Bytes int64
}

// A Hub is running. Its methods may be called concurrently.
type Hub struct {
	opts      Options
	site, cdn *httptest.Server

	mu       sync.Mutex
	datasets map[string]*dataset
	commits  int
	signed   map[string]*signedAddress
	quotas   map[string]*quota
	counts   Counts
}

type dataset struct {
	access    Access
	revisions map[string]*commit // by name and by id
}

// Start starts a Hub, which the caller must close.
func Start(opts Options) *Hub {
	opts.PageSize = cmp.Or(opts.PageSize, 1000)
	h := &Hub{
		opts:     opts,
		datasets: map[string]*dataset{},
		signed:   map[string]*signedAddress{},
		quotas:   map[string]*quota{"api": {}, "resolvers": {}},
	}
	site := http.NewServeMux()
	site.HandleFunc("GET /api/datasets/{org}/{name}", h.rationed("api", h.serveInfo))
	site.HandleFunc("GET /api/datasets/{org}/{name}/revision/{revision}", h.rationed("api", h.serveInfo))
	site.HandleFunc("GET /api/datasets/{org}/{name}/tree/{revision}", h.rationed("api", h.serveTree))
	site.HandleFunc("GET /api/datasets/{org}/{name}/tree/{revision}/{path}", h.rationed("api", h.serveTree))
	site.HandleFunc("GET /datasets/{org}/{name}/resolve/{revision}/{path...}", h.rationed("resolvers", h.serveResolve))
	site.HandleFunc("GET /api/resolve-cache/datasets/{org}/{name}/{revision}/{path...}", h.serveSmall)
	h.site = httptest.NewServer(site)
	h.cdn = httptest.NewServer(http.HandlerFunc(h.serveCDN))
	return h
}

// Close stops the servers.
func (h *Hub) Close() {
	for _, server := range []*httptest.Server{h.site, h.cdn} {
		server.CloseClientConnections()
		server.Close()
	}
}

// Endpoint is the value for HF_ENDPOINT.
func (h *Hub) Endpoint() string { return h.site.URL }

// Env points a program at the Hub, and keeps the developer's own login from
// it. home is an empty folder.
func (h *Hub) Env(home string) []string {
	return []string{
		"HF_ENDPOINT=" + h.Endpoint(), "HF_HOME=" + home, "HF_HUB_DISABLE_TELEMETRY=1",
		"HF_TOKEN=", "HUGGING_FACE_HUB_TOKEN=", "HF_TOKEN_PATH=" + home + "/token", "HF_HUB_DISABLE_IMPLICIT_TOKEN=", "HF_HUB_OFFLINE=",
	}
}

// Use sets Env for the rest of a test.
func (h *Hub) Use(t testing.TB) {
	for _, variable := range h.Env(t.TempDir()) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// Commit makes files, by path, all that a branch of a dataset holds. It returns
// the commit's id.
func (h *Hub) Commit(name, branch string, files map[string][]byte) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.datasets[name] == nil {
		h.datasets[name] = &dataset{revisions: map[string]*commit{}}
	}
	h.commits++
	c := newCommit(fmt.Sprintf("%x", sha1.Sum(fmt.Append(nil, h.commits))), files)
	h.datasets[name].revisions[branch] = c
	h.datasets[name].revisions[c.id] = c
	return c.id
}

// Forget drops a commit, as squashing the history does.
func (h *Hub) Forget(name, id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.datasets[name].revisions, id)
}

// Restrict sets who may read a dataset that has a commit.
func (h *Hub) Restrict(name string, access Access) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.datasets[name].access = access
}

// TakeCounts returns the counts since it was last called.
func (h *Hub) TakeCounts() Counts {
	h.mu.Lock()
	defer h.mu.Unlock()
	counts := h.counts
	h.counts = Counts{}
	return counts
}

// A commit is a tree of files that never changes.
type commit struct {
	id      string
	entries map[string]*entry
	paths   []string // sorted
}

// An entry is a file or a folder, in the form of a listing.
type entry struct {
	Type string   `json:"type"`
	OID  string   `json:"oid"`
	Size int      `json:"size"`
	Path string   `json:"path"`
	LFS  *pointer `json:"lfs,omitempty"`
	data []byte
}

// A pointer stands in Git for a file that lies on the CDN.
type pointer struct {
	OID         string `json:"oid"`
	Size        int    `json:"size"`
	PointerSize int    `json:"pointerSize"`
}

func newCommit(id string, files map[string][]byte) *commit {
	const largestInGit = 10 << 20
	c := &commit{id: id, entries: map[string]*entry{}}
	for name, data := range files {
		file := &entry{Type: "file", OID: fmt.Sprintf("%x", sha1.Sum(data)), Size: len(data), Path: name, data: data}
		if len(data) > largestInGit || slices.Contains([]string{".parquet", ".arrow", ".gz", ".zst", ".npy", ".npz"}, path.Ext(name)) {
			file.LFS = &pointer{OID: fmt.Sprintf("%x", sha256.Sum256(data)), Size: len(data), PointerSize: 132}
		}
		c.entries[name] = file
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			c.entries[folder] = &entry{Type: "directory", OID: id, Path: folder}
		}
	}
	c.paths = slices.Sorted(maps.Keys(c.entries))
	return c
}
