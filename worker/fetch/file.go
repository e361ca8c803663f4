package fetch

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"syscall"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
)

// readFile makes the try for a row that is a path.
func (c *Client) readFile(e *entry, t *policy.Try) {
	response, err := c.loadFile(e)
	t.Kind = policy.Done
	switch {
	case err == nil:
		replyOf(t).response = response
		c.dialer.BodyBytes.Add(int64(len(response.Body)))
	case wire.IsShortage(err):
		blameShortage(t, err)
	case errors.Is(err, wire.ErrTooLarge):
		t.Cause = row.CauseTooLarge
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ENAMETOOLONG), errors.Is(err, syscall.EINVAL):
		t.Cause = row.CauseNoFile
	default:
		t.Cause = row.CauseBadFile
	}
}

func (c *Client) loadFile(e *entry) (*Response, error) {
	info, err := os.Stat(e.path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() { // even opening a pipe or a device may block
		return nil, fs.ErrInvalid
	}
	file, err := os.Open(e.path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	return c.memory.read(reader{
		body: file, length: info.Size(), limit: c.MaxBytes, screen: e.screen,
		uncounted: func(wait func(context.Context)) { wait(e.group.ctx) },
	})
}

// isFile tells a path that starts with two slashes from such a URL.
func isFile(text string) bool {
	_, err := os.Stat(weburl.Trim(text))
	return err == nil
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
