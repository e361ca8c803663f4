package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// webTransport lets the many files of one list share connections.
var webTransport = sync.OnceValue(func() *http.Transport { return newTransport(defaultTimeouts().stall) })

var errRedirects = errors.New("the server redirects without end")

// web reads files from web servers. Its names are whole URLs.
type web struct{ *network }

func newWeb() web { return web{&network{timeouts: defaultTimeouts(), transport: webTransport()}} }

func (w web) Open(ctx context.Context, url string) (File, error) {
	return openRemote(ctx, w.network, Redact(url), w.getter(url))
}

// Stat asks for one byte, because signed links do not allow HEAD.
func (w web) Stat(ctx context.Context, url string) (info Info, err error) {
	err = w.retry(ctx, func() error {
		first, err := begin(ctx, w.getter(url), 1)
		if err != nil {
			return err
		}
		first.close()
		info.Size = first.size
		info.ModTime, _ = http.ParseTime(first.modified) // stays zero if the server does not tell
		return nil
	})
	return info, Explain("read", Redact(url), err)
}

// getter starts from the user's URL each time: the signed link that it
// redirects to may expire long before a large list is read.
func (w web) getter(url string) getter {
	client := &http.Client{Transport: w.network, CheckRedirect: checkRedirect}
	return func(ctx context.Context, part span) (*reply, error) {
		request, err := newGet(ctx, url, part)
		if err != nil {
			return nil, err
		}
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		reply := newReply(response.Body, response.Header, response.ContentLength)
		isRange := response.StatusCode == http.StatusPartialContent && reply.partial
		if isRange || response.StatusCode == http.StatusOK {
			return reply, nil
		}
		_ = response.Body.Close() // the status says it all
		if response.StatusCode == http.StatusRequestedRangeNotSatisfiable {
			return nil, errNoSuchRange
		}
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16) // else our own pause applies
		return nil, statusError{response.StatusCode, time.Duration(seconds) * time.Second}
	}
}

func newGet(ctx context.Context, url string, part span) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, errors.New("it is no valid URL; percent-encode any special characters in it") // err may quote a password
	}
	if request.URL.Host == "" {
		return nil, errors.New("the URL names no host")
	}
	request.Header.Set("User-Agent", "img2dataset-go")
	request.Header.Set("Accept-Encoding", "identity")
	if part.length > 0 {
		request.Header.Set("Range", part.header())
	}
	return request, nil
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	const most = 20 // as browsers
	if len(via) > most {
		return errRedirects
	}
	next.Header.Del("Referer") // it would hand a signed link to another host
	return nil
}

// statusError is a web server's refusal.
type statusError struct {
	code       int
	retryAfter time.Duration
}

func (e statusError) Error() string {
	text := fmt.Sprintf("the server answered %d %s", e.code, http.StatusText(e.code))
	if e.code == http.StatusUnauthorized || e.code == http.StatusForbidden {
		text += "; if the file needs a login, download it first"
	}
	return text
}

func (e statusError) Is(target error) bool {
	missing := e.code == http.StatusNotFound || e.code == http.StatusGone
	return missing && target == fs.ErrNotExist
}
