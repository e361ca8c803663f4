package storage

import (
	"context"
	"fmt"
	"io"
	"time"
)

// The limits on our own files that are read whole. docs/formats.md states them.
const (
	// MaxNote is for what a process writes of itself, of which many are read at once.
	MaxNote = 4 << 20
	// MaxRecord is for what describes a job or a shard.
	MaxRecord = 64 << 20
	// MaxData is for what grows with the rows.
	MaxData = 256 << 20
)

// A TooLargeError refuses a file for its size.
type TooLargeError struct {
	Location string
	Limit    int64
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("%s is larger than the %d MiB that such a file may have; restore it from a copy, or delete it and run the command again", e.Location, e.Limit>>20)
}

// dated is a File that learned its ModTime on opening, unless that is zero.
type dated interface{ ModTime() time.Time }

// ReadAll returns a file of up to limit bytes, or else a *TooLargeError.
func ReadAll(ctx context.Context, store Store, name string, limit int64) ([]byte, error) {
	data, _, err := readWhole(ctx, store, name, limit)
	return data, err
}

// ReadDated is ReadAll with the ModTime. As a rule that takes one request, and
// the two are of one version.
func ReadDated(ctx context.Context, store Store, name string, limit int64) ([]byte, time.Time, error) {
	data, modified, err := readWhole(ctx, store, name, limit)
	if err != nil || !modified.IsZero() {
		return data, modified, err
	}
	info, err := store.Stat(ctx, name)
	return data, info.ModTime, err
}

func readWhole(ctx context.Context, store Store, name string, limit int64) (data []byte, modified time.Time, err error) {
	file, err := store.Open(ctx, name)
	if err != nil {
		return nil, modified, err
	}
	defer file.Close() //nolint:errcheck // only read
	size := file.Size()
	switch {
	case size < 0: // such as a device, which may have no end
		limit = min(limit, MaxRecord)
		data, err = io.ReadAll(io.LimitReader(file, limit+1))
		size = int64(len(data))
	case size <= limit:
		data = make([]byte, size)
		_, err = io.ReadFull(file, data)
	}
	if err != nil {
		return nil, modified, Explain("read", store.Location(name), err)
	}
	if size > limit {
		return nil, modified, &TooLargeError{store.Location(name), limit}
	}
	if d, ok := file.(dated); ok {
		modified = d.ModTime()
	}
	return data, modified, nil
}

// Write stages a file of any size under the folder scratch, and publishes it unless write fails.
func Write(ctx context.Context, store Store, name, scratch string, write func(io.Writer) error) error {
	staged, err := store.Stage(ctx, name, scratch)
	if err != nil {
		return err
	}
	defer staged.Abort()
	if err := write(staged); err != nil {
		return err
	}
	token, err := staged.Seal()
	if err != nil {
		return err
	}
	return store.Publish(ctx, name, token)
}
