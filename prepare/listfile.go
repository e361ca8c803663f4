package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
)

// A listFile is one file of a list. It is safe for concurrent use, unless it is a pipe.
type listFile struct {
	location string
	options  storage.Options
	pipe     *pipe
	datasets *export.Table // if it is no file, but the sources of an export
	table    *table.Table  // of the first few files, which OpenList describes

	mu   sync.Mutex
	info *storage.Info
	hash string
}

// A listError is a fault of the list itself, which its owner can mend.
type listError struct{ error }

func (e listError) Unwrap() error { return e.error }

// annotate names the file in an error that came from reading it.
func (s *listFile) annotate(err error) error {
	// The errors of datasets name their shards, and datasets that differ are never taken as mended.
	if err == nil || errors.Is(err, context.Canceled) || s.datasets != nil {
		return err
	}
	if !strings.Contains(err.Error(), " "+s.Name()+": ") {
		err = fmt.Errorf("%s: %w", s.Name(), err)
	}
	return listError{err}
}

func (s *listFile) Name() string {
	if s.location == "-" {
		return "standard input"
	}
	return storage.Redact(s.location)
}

// stat describes the file as it was when first asked.
func (s *listFile) stat(ctx context.Context) (storage.Info, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.info == nil {
		info, err := storage.Stat(ctx, s.location, s.options)
		if err != nil {
			return info, err
		}
		s.info = &info
	}
	return *s.info, nil
}

var _ table.Stream = (*listFile)(nil)

// Size may be called after stat.
func (s *listFile) Size() int64 { return s.info.Size }

func (s *listFile) Open(ctx context.Context, sample bool) (io.ReadCloser, error) {
	if s.pipe != nil {
		return s.pipe.open(ctx, sample)
	}
	return storage.OpenFile(ctx, s.location, s.options)
}

func (s *listFile) OpenAt(ctx context.Context) (storage.File, error) {
	if s.pipe != nil {
		return s.pipe.openAt(ctx)
	}
	file, err := storage.OpenFile(ctx, s.location, s.options)
	if err != nil || file.Size() >= 0 {
		return file, err
	}
	defer func() { _ = file.Close() }() // it was only read
	return table.Spool(file)
}

func hashText(hash uint64) string { return fmt.Sprintf("%016x", hash) }

// joinHashes hashes the fingerprints that the files have been asked for.
func joinHashes(files []*listFile) string {
	var all []byte
	for _, file := range files {
		file.mu.Lock()
		hash := file.hash
		file.mu.Unlock()
		if hash == "" {
			return ""
		}
		all = append(all, hash...)
	}
	return hashText(xxh3.Hash(all))
}

// fingerprint hashes the file's size and some of its content, or takes known
// for that. It is "" for a file that can only be read from start to end.
func (s *listFile) fingerprint(ctx context.Context, known string) (string, error) {
	const whole, block = 1 << 20, 64 << 10
	info, err := s.stat(ctx)
	if err != nil || info.Size < 0 {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hash = cmp.Or(s.hash, known)
	if s.hash != "" {
		return s.hash, nil
	}
	file, err := storage.OpenFile(ctx, s.location, s.options)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }() // it was only read
	blocks := [][2]int64{{0, info.Size}}
	if info.Size > whole {
		// No block from the middle: it would cost a server without ranges half the
		// file more, and the shards' digests are what guards the middle.
		blocks = [][2]int64{{0, block}, {info.Size - block, block}}
	}
	hash := xxh3.NewSeed(uint64(info.Size))
	for _, b := range blocks {
		if _, err := io.Copy(hash, io.NewSectionReader(file, b[0], b[1])); err != nil {
			return "", err
		}
	}
	s.hash = hashText(hash.Sum64())
	return s.hash, nil
}

// start hashes the file's first bytes, which a pipe can tell too. It is "" if
// the pipe has not yet brought them.
func (s *listFile) start(ctx context.Context) (string, error) {
	const startBytes = 4 << 10
	if s.datasets != nil {
		return "", nil
	}
	file, err := s.Open(ctx, true)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }() // it was only read
	if s.pipe != nil && len(s.pipe.kept) < startBytes && s.pipe.ended == nil {
		return "", nil
	}
	data, err := io.ReadAll(io.LimitReader(file, startBytes))
	return hashText(xxh3.Hash(data)), err
}

// isStream reports whether what is previewed of the file must be kept in memory.
func (s *listFile) isStream() bool { return s.pipe != nil && s.pipe.spool == nil }

// isFull reports whether that has reached its limit.
func (s *listFile) isFull() bool { return s.isStream() && len(s.pipe.kept) > 2*typeSampleBytes }
