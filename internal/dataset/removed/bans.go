package removed

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
)

// A ban is one removal's digests, sorted, and the cause of a row that has one.
type ban struct {
	digests []uint64
	cause   string
}

func (b ban) has(digest uint64) bool {
	_, found := slices.BinarySearch(b.digests, digest)
	return found
}

func digest(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.LittleEndian.Uint64(sum[:])
}

// A URL is all that a removal keeps of one. The zero URL is none.
type URL uint64

// URLOf leaves out the scheme and how & is written, as all give the same picture. It
// returns the zero URL for an empty text.
func URLOf(text string) URL {
	if text == "" {
		return 0
	}
	if u, err := weburl.Parse(text); err == nil {
		text = plainForm(u)
	}
	return URL(digest(text))
}

func plainForm(u weburl.URL) string { return u.Authority() + u.Unescaped().Target }

func hashDigest(hash string) uint64 { return digest(strings.ToLower(hash)) }

func (r *removal) readBan(ctx context.Context, part span) (ban, error) {
	data, err := r.read(ctx, part)
	b := ban{cause: row.CauseRemovedBefore, digests: make([]uint64, len(data)/digestBytes)}
	for i := range b.digests {
		b.digests[i] = binary.LittleEndian.Uint64(data[i*digestBytes:])
	}
	if r.Scrub {
		b.cause = row.Scrubbed(b.cause)
	}
	return b, err
}

// Bans keeps what was removed from coming back in another row.
type Bans struct{ urls, hashes []ban }

// Bans returns those that hold for the rows of a shard that have never had a picture. If a
// shard that a removal saw is made anew, its marks say which rows those are not.
func (record *Record) Bans(shard int, isDone bool) (Bans, error) {
	var bans Bans
	for _, r := range record.removals() {
		if r.Hashes.Size > 0 {
			hashes, err := r.hashes()
			if err != nil {
				return Bans{}, err
			}
			bans.hashes = append(bans.hashes, hashes)
		}
		isMadeAnew := !isDone && r.done.Contains(shard)
		if r.URLs.Size > 0 && !isMadeAnew {
			urls, err := r.urls()
			if err != nil {
				return Bans{}, err
			}
			bans.urls = append(bans.urls, urls)
		}
	}
	return bans, nil
}

// HasURLs reports whether OfURL can give any cause.
func (b Bans) HasURLs() bool { return len(b.urls) > 0 }

// OfURL returns the cause of a row with this URL, or "" if that is not banned.
func (b Bans) OfURL(url string) string {
	if len(b.urls) == 0 || url == "" {
		return ""
	}
	u, err := weburl.Parse(url)
	if err != nil {
		return causeIn(b.urls, digest(url))
	}
	// The removals of earlier releases have the other forms.
	plain, written := plainForm(u), u.Authority()+u.Target
	escaped := u.Authority() + strings.ReplaceAll(u.Unescaped().Target, "&", "&amp;")
	return causeIn(b.urls, digest(plain), digest(written), digest(escaped), digest("//"+written), digest("//"+escaped))
}

// OfHash is OfURL for the hash of a download.
func (b Bans) OfHash(hash string) string {
	if len(b.hashes) == 0 || hash == "" {
		return ""
	}
	return causeIn(b.hashes, hashDigest(hash))
}

func causeIn(bans []ban, digests ...uint64) (cause string) {
	for _, b := range bans {
		if slices.ContainsFunc(digests, b.has) && !row.IsScrubbed(cause) {
			cause = b.cause
		}
	}
	return cause
}
