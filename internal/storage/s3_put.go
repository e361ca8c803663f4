package storage

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io/fs"
	"net/http"

	"github.com/minio/minio-go/v7"

	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
)

// What a store does with If-None-Match on a write.
const (
	conditionsUnknown = iota
	conditionsHonoured
	conditionsIgnored
)

func writeOptions(id string) minio.PutObjectOptions {
	// Content-MD5 guards the bytes; signing them in chunks too is not understood everywhere.
	return minio.PutObjectOptions{UserMetadata: map[string]string{writeField: id}, DisableContentSha256: true}
}

func contentMD5(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (c *s3Client) put(ctx context.Context, key string, data []byte, exclusive bool) error {
	write := s3Write{store: c, key: key, id: rand.Text(), data: data}
	switch {
	case !exclusive:
		return write.send(ctx, false)
	case c.conditions.Load() == conditionsHonoured:
		return write.sendOnce(ctx, true)
	default:
		return write.probeConditions(ctx)
	}
}

type s3Write struct {
	store   *s3Client
	key, id string
	data    []byte
	sent    int // requests so far
}

// send fails with fs.ErrExist if the write is conditional and the key taken.
func (w *s3Write) send(ctx context.Context, conditional bool) error {
	options := writeOptions(w.id)
	if conditional {
		options.SetMatchETagExcept("*")
	}
	err := w.store.call(ctx, func(core *minio.Core) error {
		w.sent++
		_, err := core.PutObject(ctx, w.store.bucket, w.key, bytes.NewReader(w.data), int64(len(w.data)), contentMD5(w.data), "", options)
		return err
	})
	if replyOf(err).StatusCode == http.StatusPreconditionFailed {
		w.store.conditions.Store(conditionsHonoured)
		return fs.ErrExist
	}
	return err
}

// sendOnce is send, and sees through a clash with its own first try.
func (w *s3Write) sendOnce(ctx context.Context, conditional bool) error {
	err := w.send(ctx, conditional)
	return unlessOurs(ctx, w.store, w.key, w.id, w.sent, err)
}

// probeConditions is the exclusive write to a store not known to honour conditions: some
// ignore them without a word. It finds out, and on such a store lets the last of the racing
// writers win, which is right unless a request is delayed for longer than the wait.
func (w *s3Write) probeConditions(ctx context.Context) error {
	if _, err := w.store.head(ctx, w.key); err == nil {
		return fs.ErrExist
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	probing := w.store.conditions.Load() != conditionsIgnored
	err := w.sendOnce(ctx, probing)
	if reply := replyOf(err); reply.StatusCode == http.StatusNotImplemented || reply.Code == minio.NotImplemented {
		err = w.send(ctx, false)
	} else if probing {
		// One repeat proves nothing, as the object may have been removed just before it.
		for repeat := 0; repeat < 3 && err == nil; repeat++ {
			err = w.send(ctx, true)
			if errors.Is(err, fs.ErrExist) {
				return nil
			}
		}
	}
	if err != nil {
		return err
	}
	w.store.conditions.CompareAndSwap(conditionsUnknown, conditionsIgnored)
	if err := backoff.Sleep(ctx, w.store.settle); err != nil {
		return err
	}
	object, err := w.store.head(ctx, w.key)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil // written, and removed since
	case err == nil && object.write != w.id:
		return fs.ErrExist
	}
	return err
}
