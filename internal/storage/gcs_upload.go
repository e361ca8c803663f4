package storage

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strconv"
)

// gcsStaged is a hidden object under a scratch folder. One chunk is in flight at a
// time, as the store takes them only in order.
type gcsStaged struct {
	*upload
	store *gcsStore
	token string

	// These belong to the one who sends.
	session string // the URL of the resumable upload, once there is one
	sent    int64
	sum     uint32 // of all chunks so far
}

// Stage sends nothing yet. The token is the hidden object's name.
func (s *gcsStore) Stage(ctx context.Context, name, scratch string) (Staged, error) {
	err := s.at("write", name, func(string) error { return errors.Join(checkName(scratch), ctx.Err()) })
	if err != nil {
		return nil, err
	}
	staged := &gcsStaged{store: s, token: path.Join(scratch, temporaryName())}
	send := func(_ int, chunk []byte) (int, error) { return staged.sendChunk(chunk, false) }
	staged.upload = newUpload(ctx, s.Location(name), func(int) int { return s.chunkSize }, send, 1)
	return staged, nil
}

func (u *gcsStaged) description() gcsObject {
	return gcsObject{Name: u.store.key(u.token), Metadata: map[string]string{writeField: u.token}}
}

func (u *gcsStaged) beginSession() error {
	address := u.store.uploadURL(url.Values{"uploadType": {"resumable"}})
	request := gcsRequest{method: http.MethodPost, url: address, header: jsonHeader(), body: u.description().encode()}
	err := u.store.retry(u.ctx, func() error {
		header, err := u.store.exchange(u.ctx, request, nil)
		u.session = header.Get("Location")
		if err == nil && u.session == "" {
			return transientError{errors.New("the store named no address for the upload")}
		}
		return err
	})
	return u.store.orNoBucket(u.store.advise(err))
}

// sendChunk repeats what the store has not confirmed. It may keep only the start
// of a chunk, and passes over bytes that it already has.
func (u *gcsStaged) sendChunk(chunk []byte, last bool) (tries int, err error) {
	if u.session == "" {
		if err := u.beginSession(); err != nil {
			return 0, err
		}
	}
	u.sum = crc32.Update(u.sum, castagnoli, chunk)
	start, end := u.sent, u.sent+int64(len(chunk))
	err = u.store.retry(u.ctx, func() error {
		tries++
		header, err := u.store.exchange(u.ctx, u.chunkRequest(chunk[u.sent-start:], last), nil)
		if err != nil {
			return err
		}
		kept := keptBytes(header)
		confirmed := kept == end
		if last {
			confirmed = header.Get("X-Http-Status-Code-Override") != "308"
		}
		if confirmed {
			u.sent = end
			return nil
		}
		if start <= kept && kept < end {
			u.sent = kept
		}
		return transientError{fmt.Errorf("the store kept %d of %d bytes", kept, end)}
	})
	if status := gcsStatus(err); status == http.StatusNotFound || status == http.StatusGone {
		return tries, errors.New("the store has dropped the upload; run the same command again")
	}
	return tries, u.store.advise(err)
}

func (u *gcsStaged) chunkRequest(data []byte, last bool) gcsRequest {
	end := u.sent + int64(len(data))
	header := http.Header{}
	header.Set("X-Guploader-No-308", "yes") // to HTTP clients, Google's "go on" is a redirect
	total := "*"
	if last {
		total = strconv.FormatInt(end, 10)
		header.Set("X-Goog-Hash", "crc32c="+crcText(u.sum))
	}
	header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%s", u.sent, end-1, total))
	return gcsRequest{method: http.MethodPut, url: u.session, header: header, body: data}
}

// keptBytes reads how much of an unfinished upload the store has.
func keptBytes(header http.Header) int64 {
	last := int64(-1)
	_, _ = fmt.Sscanf(header.Get("Range"), "bytes=0-%d", &last) // no header, no bytes
	return last + 1
}

func (u *gcsStaged) Seal() (string, error) {
	u.sending.Wait()
	if u.ctx.Err() == nil {
		if err := u.sendLast(); err != nil {
			u.fail(err)
		}
	}
	if err := u.close(); err != nil {
		return "", err
	}
	return u.token, nil
}

func (u *gcsStaged) sendLast() error {
	if u.session == "" {
		_, err := u.store.insert(u.ctx, u.description(), u.filling, url.Values{})
		return err
	}
	if _, err := u.sendChunk(u.filling, true); err != nil {
		return err
	}
	// Emulators ignore the checksum that came with the last chunk.
	var stored gcsObject
	_, err := u.store.call(u.ctx, gcsRequest{method: http.MethodGet, url: u.store.objectURL(u.description().Name)}, &stored)
	if err == nil && stored.CRC32C != crcText(u.sum) {
		return errors.New("the store has other bytes than were sent; run the same command again")
	}
	return err
}

// Abort leaves an unfinished session alone: it is not billed, and ends in a week.
func (u *gcsStaged) Abort() {
	u.abort(func(ctx context.Context) error { return u.store.remove(ctx, u.description().Name) })
}

// Publish moves the object, which is atomic and leaves no copy for soft delete
// to keep and bill. Where that call is lacking, it copies and deletes.
func (s *gcsStore) Publish(ctx context.Context, name, token string) error {
	return s.at("publish", name, func(target string) error {
		if checkName(token) != nil || !isTemporary(path.Base(token)) {
			return fmt.Errorf("%.80q is no file staged in this store: %w", token, fs.ErrNotExist)
		}
		tries, err := s.move(ctx, s.key(token), target)
		return unlessOurs(ctx, s.gcsClient, target, token, tries, err)
	})
}

// move returns the most tries that one of its requests took.
func (c *gcsClient) move(ctx context.Context, from, to string) (int, error) {
	moves, err := c.call(ctx, gcsRequest{method: http.MethodPost, url: c.objectURL(from) + "/moveTo/o/" + escapeKey(to)}, &gcsObject{})
	if !mayLackMove(err) {
		return moves, err
	}
	if err := c.rewrite(ctx, from, to, nil); err != nil {
		return moves, err
	}
	// Of several who copied, the one who deletes has moved it.
	deletions, err := c.call(ctx, gcsRequest{method: http.MethodDelete, url: c.objectURL(from)}, nil)
	return max(moves, deletions), err
}

// mayLackMove includes "not found", which emulators say of an unknown call.
func mayLackMove(err error) bool {
	switch gcsStatus(err) {
	case http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusConflict, http.StatusNotImplemented:
		return true
	}
	return errors.Is(err, fs.ErrNotExist)
}
