package hub

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A quota is what is used of one kind of request.
type quota struct {
	used   int
	reopen time.Time // zero while there is some left
}

func (q *quota) take(most int) bool {
	if !q.reopen.IsZero() && time.Now().After(q.reopen) {
		*q = quota{}
	}
	if most == 0 || q.used < most {
		q.used++
		return true
	}
	if q.reopen.IsZero() {
		q.reopen = time.Now().Add(900 * time.Millisecond)
	}
	return false
}

func (h *Hub) rationed(kind string, serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		allowed := h.quotas[kind].take(h.opts.Quota)
		switch {
		case !allowed:
			h.counts.Limited++
		case kind == "api":
			h.counts.API++
		default:
			h.counts.Resolve++
		}
		h.mu.Unlock()
		if !allowed {
			w.Header().Set("RateLimit", fmt.Sprintf("%q;r=0;t=0", kind))
			refuse(w, http.StatusTooManyRequests, "")
			return
		}
		serve(w, r)
	}
}

func refuse(w http.ResponseWriter, status int, code string) {
	if code != "" {
		w.Header().Set("X-Error-Code", code)
	}
	w.WriteHeader(status)
	writeJSON(w, map[string]string{"error": http.StatusText(status)})
}

func writeJSON(w http.ResponseWriter, value any) {
	_ = json.NewEncoder(w).Encode(value) // the client may have left
}

// find returns the commit that a request is about, or refuses it and returns nil.
func (h *Hub) find(w http.ResponseWriter, r *http.Request, content bool) *commit {
	h.mu.Lock()
	defer h.mu.Unlock()
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	d := h.datasets[r.PathValue("org")+"/"+r.PathValue("name")]
	revision := cmp.Or(r.PathValue("revision"), "main")
	private := d != nil && d.access == Private && token != Token
	hidden := d == nil || private
	switch {
	case token != "" && token != Token && token != StrangerToken, hidden && token == "":
		refuse(w, http.StatusUnauthorized, "")
	case hidden:
		refuse(w, http.StatusNotFound, "RepoNotFound")
	case content && d.access == Gated && token == "":
		refuse(w, http.StatusUnauthorized, "GatedRepo")
	case content && d.access == Gated && token != Token:
		refuse(w, http.StatusForbidden, "GatedRepo")
	case d.revisions[revision] == nil:
		refuse(w, http.StatusNotFound, "RevisionNotFound")
	default:
		return d.revisions[revision]
	}
	return nil
}

func (h *Hub) serveInfo(w http.ResponseWriter, r *http.Request) {
	c := h.find(w, r, false)
	if c == nil {
		return
	}
	var siblings []map[string]string
	for _, name := range c.paths {
		if c.entries[name].Type == "file" {
			siblings = append(siblings, map[string]string{"rfilename": name})
		}
	}
	writeJSON(w, map[string]any{"id": r.PathValue("org") + "/" + r.PathValue("name"), "sha": c.id, "siblings": siblings})
}

func (h *Hub) serveTree(w http.ResponseWriter, r *http.Request) {
	c := h.find(w, r, false)
	if c == nil {
		return
	}
	prefix := ""
	if folder := r.PathValue("path"); folder != "" {
		if c.entries[folder] == nil || c.entries[folder].Type != "directory" {
			refuse(w, http.StatusNotFound, "EntryNotFound")
			return
		}
		prefix = folder + "/"
	}
	query := r.URL.Query()
	recursive := strings.EqualFold(query.Get("recursive"), "true")
	entries := []*entry{}
	for _, name := range c.paths {
		rest, inside := strings.CutPrefix(name, prefix)
		inReach := recursive || !strings.Contains(rest, "/")
		if inside && inReach {
			entries = append(entries, c.entries[name])
		}
	}
	start, _ := strconv.Atoi(query.Get("cursor")) // the first page has none
	entries = entries[min(start, len(entries)):]
	if len(entries) > h.opts.PageSize {
		entries = entries[:h.opts.PageSize]
		query.Set("cursor", strconv.Itoa(start+len(entries)))
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, cmp.Or(h.opts.MirrorOf, h.site.URL), r.URL.EscapedPath(), query.Encode()))
	}
	writeJSON(w, entries)
}

// findFile is find for a request about a file's content.
func (h *Hub) findFile(w http.ResponseWriter, r *http.Request) *entry {
	c := h.find(w, r, true)
	if c == nil {
		return nil
	}
	w.Header().Set("X-Repo-Commit", c.id)
	file := c.entries[r.PathValue("path")]
	if file == nil || file.Type != "file" {
		refuse(w, http.StatusNotFound, "EntryNotFound")
		return nil
	}
	return file
}

// serveResolve sends a large file's reader to the CDN, and a small one's to
// another path, which wants the token again.
func (h *Hub) serveResolve(w http.ResponseWriter, r *http.Request) {
	file := h.findFile(w, r)
	if file == nil {
		return
	}
	if h.opts.MirrorOf != "" {
		h.serveSmall(w, r)
		return
	}
	if file.LFS == nil {
		w.Header().Set("Location", "/api/resolve-cache"+strings.Replace(r.URL.EscapedPath(), "/resolve/", "/", 1))
		w.WriteHeader(http.StatusTemporaryRedirect)
		return
	}
	w.Header().Set("X-Linked-Size", strconv.Itoa(file.Size))
	w.Header().Set("X-Linked-Etag", strconv.Quote(file.LFS.OID))
	w.Header().Set("Location", h.sign(file, r.Header.Get("Range")))
	w.WriteHeader(http.StatusFound)
}

func (h *Hub) serveSmall(w http.ResponseWriter, r *http.Request) {
	if file := h.findFile(w, r); file != nil {
		w.Header().Set("ETag", strconv.Quote(file.OID))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(file.data))
	}
}
