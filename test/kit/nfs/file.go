package nfs

import (
	"context"
	"sync/atomic"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// handle is the part of an open file that is passed on. With all of it, the
// kernel would read the server's file by itself.
type handle interface {
	fs.FileReader
	fs.FileWriter
	fs.FileFsyncer
	fs.FileGetattrer
	fs.FileReleaser
}

// A file is open at one client.
type file struct {
	handle
	view
	share    *Share
	lostRace bool
	kept     atomic.Bool
}

func (s *Share) newFile(at view, opened fs.FileHandle, lostRace bool) *file {
	f := &file{handle: opened.(handle), view: at, share: s, lostRace: lostRace}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[f] = true
	return f
}

func (f *file) isStale(ctx context.Context) bool {
	var attributes fuse.AttrOut
	gone := f.Getattr(ctx, &attributes) == 0 && attributes.Nlink == 0
	stale := f.lostRace || gone && !f.kept.Load() && !f.share.spares(f.view)
	if stale {
		f.share.Stale.Add(1)
	}
	return stale
}

func (f *file) Read(ctx context.Context, into []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	if f.isStale(ctx) {
		return nil, syscall.ESTALE
	}
	return f.handle.Read(ctx, into, offset)
}

func (f *file) Write(ctx context.Context, data []byte, offset int64) (uint32, syscall.Errno) {
	if f.isStale(ctx) {
		return 0, syscall.ESTALE
	}
	return f.handle.Write(ctx, data, offset)
}

func (f *file) Release(ctx context.Context) syscall.Errno {
	f.share.mu.Lock()
	delete(f.share.open, f)
	f.share.mu.Unlock()
	return f.handle.Release(ctx)
}
