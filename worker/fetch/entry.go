package fetch

import (
	"errors"
	"net/http/cookiejar"
	"net/url"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
)

// An entry is what the client keeps of a row, a control or a side file.
type entry struct {
	*policy.Row
	done  func(*Response, error) // nil for a control
	group *group
	added bool // to the policy
	shard int  // of a row that may wait
	// follows is as in ShardRow.
	follows bool

	path      string // of a local file, in place of a URL
	sideLimit int64  // for a side file, how much of it is read
	screen    Screen
	cookies   *cookiejar.Jar
	via       []string // where its redirects led
	keepsPage bool     // it is known to be a web page, and is asked again for its bytes
	issuers   int      // how often it has waited for a certificate
}

func newEntry(done func(*Response, error)) *entry {
	e := &entry{Row: &policy.Row{}, done: done}
	e.Data = e
	return e
}

func entryOf(r *policy.Row) *entry { return r.Data.(*entry) }

func (e *entry) isSideFile() bool { return e.sideLimit > 0 }

func targetOf(u weburl.URL) *policy.Target {
	return &policy.Target{URL: u, Local: u.NamesLoopback()}
}

// parse returns the cause of failure, if the text names nothing to fetch.
func (e *entry) parse(text string, allowFiles bool) string {
	u, err := weburl.Parse(text)
	if u.AnyScheme && allowFiles && isFile(text) {
		u, err = weburl.URL{}, weburl.ErrNoScheme
	}
	e.At = targetOf(u)
	switch {
	case err == nil:
		return ""
	case errors.Is(err, weburl.ErrEmpty):
		return row.CauseEmptyURL
	case errors.Is(err, weburl.ErrInvalid):
		return row.CauseInvalidURL
	}
	text = weburl.Trim(text)
	scheme, rest, _ := strings.Cut(text, ":")
	isFileURL := strings.EqualFold(scheme, "file")
	switch {
	case !isFileURL && errors.Is(err, weburl.ErrScheme) && (!allowFiles || strings.HasPrefix(rest, "//")):
		return row.CauseScheme
	case !allowFiles:
		return row.CauseNoScheme
	case !isFileURL:
		e.path = text
		return ""
	}
	e.path = filePath(rest)
	if e.path == "" {
		return row.CauseInvalidURL
	}
	return ""
}

// filePath reads what follows "file:". It returns "" for another machine's file.
func filePath(path string) string {
	if rest, ok := strings.CutPrefix(path, "//"); ok {
		path = strings.TrimPrefix(rest, "localhost")
		if !strings.HasPrefix(path, "/") {
			return ""
		}
	}
	if unescaped, err := url.PathUnescape(path); err == nil {
		return unescaped
	}
	return path
}

// follow returns where a redirect leads.
func follow(at *policy.Target, to weburl.URL) *policy.Target {
	from := at.URL
	upgrade := from.Host == to.Host && !from.TLS && from.Port == 80 && to.TLS && to.Port == 443
	leaves := to.Origin != from.Origin && !upgrade
	if !leaves && to.User == "" {
		to.User = from.User
	}
	return &policy.Target{URL: to, Local: at.Local && to.NamesLoopback(), Anonymous: at.Anonymous || leaves}
}
