package storage

import (
	"context"
	"io/fs"
	"path"
	"strings"
	"sync"
	"time"
)

// An upload cuts a staged file into parts, and sends them while the next is filled.
// Its first failure ends its context.
type upload struct {
	ctx      context.Context
	fail     context.CancelCauseFunc
	location string
	// Parts are numbered from 1.
	partSize func(number int) int
	send     partSender

	parts   int // begun so far
	filling []byte
	free    chan []byte // a buffer for each part that may yet be in flight
	sending sync.WaitGroup
}

type partSender func(number int, data []byte) (tries int, err error)

func newUpload(ctx context.Context, location string, partSize func(int) int, send partSender, inFlight int) *upload {
	u := &upload{location: location, partSize: partSize, send: send, free: make(chan []byte, inFlight)}
	u.ctx, u.fail = context.WithCancelCause(ctx)
	for range inFlight {
		u.free <- nil
	}
	return u
}

func (u *upload) err() error { return Explain("write", u.location, context.Cause(u.ctx)) }

func (u *upload) Write(p []byte) (n int, err error) {
	for n < len(p) && u.ctx.Err() == nil {
		size := u.partSize(u.parts + 1)
		// A full part waits for one more byte, so the last one is never empty.
		if len(u.filling) == size {
			u.sendFilled()
			continue
		}
		piece := p[n:min(len(p), n+size-len(u.filling))]
		// Small files stay small; any other gets a whole part's memory in one step.
		if need := len(u.filling) + len(piece); need > max(cap(u.filling), size/16) {
			u.filling = append(make([]byte, 0, size), u.filling...)
		}
		u.filling = append(u.filling, piece...)
		n += len(piece)
	}
	return n, u.err()
}

// sendFilled starts to send the buffer, once there is room for another.
func (u *upload) sendFilled() {
	data := u.filling
	u.filling = <-u.free
	u.parts++
	number := u.parts
	u.sending.Go(func() {
		tries, err := u.send(number, data)
		if err != nil {
			u.fail(err)
		}
		if err != nil || tries > 1 {
			data = nil // the transport may still be reading it for a failed request
		}
		u.free <- data[:0]
	})
}

// close waits for the parts in flight, and returns the upload's first failure.
func (u *upload) close() error {
	u.sending.Wait()
	err := u.err()
	u.fail(fs.ErrClosed)
	u.filling, u.free = nil, nil
	return err
}

// abort stops the upload, and tries to drop what the store has of it.
func (u *upload) abort(drop func(context.Context) error) {
	u.fail(fs.ErrClosed)
	_ = u.close()
	// Abort often follows a signal, after which a worker has 5 s.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), 2*time.Second)
	defer cancel()
	_ = drop(ctx) // what stays goes with its scratch folder, or by AbortUpload
}

// An objectFolder is staged as objects under its scratch folder, and published by
// copies inside the store. A copy fails once its source is gone.
type objectFolder struct {
	store *objectStore
	name  string
}

// sealSuffix makes the name of an object that stands for a sealed folder, which
// may be empty.
const sealSuffix = ".sealed"

func (s *objectStore) StageFolder(_ context.Context, scratch string) (StagedFolder, error) {
	return objectFolder{s, path.Join(scratch, stagedFolderName)}, nil
}

func (f objectFolder) Add(ctx context.Context, name string, data []byte) error {
	return f.store.Put(ctx, path.Join(f.name, name), data, 0)
}

func (f objectFolder) Seal(ctx context.Context) (string, error) {
	return f.name, f.store.Put(ctx, f.name+sealSuffix, nil, 0)
}

func (s *objectStore) PublishFolder(ctx context.Context, name, token string, drop []string) error {
	return s.at("publish", name, func(target string) error {
		if err := checkName(token); err != nil {
			return err
		}
		source := s.key(token)
		if _, err := s.objects.head(ctx, source+sealSuffix); err != nil {
			return err
		}
		for _, member := range drop {
			// No request can make a deletion depend on another object, so look just before.
			if _, err := s.objects.head(ctx, source+sealSuffix); err != nil {
				return err
			}
			if err := s.Remove(ctx, path.Join(name, member)); err != nil {
				return err
			}
		}
		return s.eachPage(ctx, source, "", func(keys []string) error {
			return forEach(ctx, keys, func(ctx context.Context, key string) error {
				return s.objects.copy(ctx, key, target+strings.TrimPrefix(key, source))
			})
		})
	})
}

func (s *objectStore) PublishTree(ctx context.Context, name, token string, drop []string) error {
	return s.PublishFolder(ctx, name, token, drop) // here a folder is only the start of names
}
