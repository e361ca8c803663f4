package hub

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

type signedAddress struct {
	file *entry
	uses int
	span string // the only Range that it serves, if the request for it had one
}

func (s *signedAddress) serves(r *http.Request, mostUses int) bool {
	usedUp := mostUses > 0 && s.uses >= mostUses
	otherRange := s.span != "" && s.span != r.Header.Get("Range")
	return !usedUp && !otherRange
}

// sign returns a new address of a file on the CDN, whose host has a name of its own.
func (h *Hub) sign(file *entry, span string) string {
	signature := rand.Text()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.signed[signature] = &signedAddress{file: file, span: span}
	return fmt.Sprintf("%s/%s?Signature=%s", strings.Replace(h.cdn.URL, "127.0.0.1", "localhost", 1), file.LFS.OID, signature)
}

func (h *Hub) serveCDN(w http.ResponseWriter, r *http.Request) {
	if h.opts.IgnoreRanges {
		r.Header.Del("Range")
	}
	file := h.admit(r)
	if file == nil {
		http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
		return
	}
	w.Header().Set("ETag", strconv.Quote(file.LFS.OID))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(file.data))
}

// admit counts a request, and returns its file unless it is to be refused.
func (h *Hub) admit(r *http.Request) *entry {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts.CDN++
	if r.Header.Get("Authorization") != "" {
		h.counts.Leaks++
		return nil
	}
	signed := h.signed[r.URL.Query().Get("Signature")]
	if signed == nil || !signed.serves(r, h.opts.SignedUses) {
		h.counts.Expired++
		return nil
	}
	signed.uses++
	first, last := 0, signed.file.Size-1
	_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last) // without a range, the whole file
	h.counts.Bytes += int64(last - first + 1)
	return signed.file
}
