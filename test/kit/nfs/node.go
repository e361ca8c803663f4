package nfs

import (
	"context"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// A node is a file or folder of the server, with a client's faults.
type node struct {
	*fs.LoopbackNode
	share *Share
}

func (n *node) WrapChild(_ context.Context, child fs.InodeEmbedder) fs.InodeEmbedder {
	return &node{child.(*fs.LoopbackNode), n.share}
}

// at returns the caller's view of a name in the node, or for "" of the node.
func (n *node) at(ctx context.Context, name string) view {
	return view{client(ctx), filepath.Join(n.share.Server, n.Path(n.Root()), name)}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (n *node) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	folder := n.at(ctx, "")
	if n.share.remembersMissing(folder, name) {
		if exists(filepath.Join(folder.path, name)) {
			n.share.Hidden.Add(1)
		}
		return nil, syscall.ENOENT
	}
	child, errno := n.LoopbackNode.Lookup(ctx, name, out)
	n.share.setMissing(folder, name, errno == syscall.ENOENT)
	return child, errno
}

// OpendirHandle is close-to-open: the client asks whether the folder has changed.
func (n *node) OpendirHandle(ctx context.Context, flags uint32) (fs.FileHandle, uint32, syscall.Errno) {
	n.share.forget(n.at(ctx, ""))
	return n.LoopbackNode.OpendirHandle(ctx, flags)
}

// Whoever tries to make a name hears the truth about it from the server.

func (n *node) Mkdir(ctx context.Context, name string, mode uint32, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	n.share.setMissing(n.at(ctx, ""), name, false)
	return n.LoopbackNode.Mkdir(ctx, name, mode, out)
}

func (n *node) Link(ctx context.Context, target fs.InodeEmbedder, name string, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	n.share.setMissing(n.at(ctx, ""), name, false)
	return n.LoopbackNode.Link(ctx, target, name, out)
}

func (n *node) Create(ctx context.Context, name string, flags, mode uint32, out *fuse.EntryOut) (*fs.Inode, fs.FileHandle, uint32, syscall.Errno) {
	n.share.setMissing(n.at(ctx, ""), name, false)
	child, handle, _, errno := n.LoopbackNode.Create(ctx, name, flags, mode, out)
	if errno != 0 {
		return nil, nil, 0, errno
	}
	return child, n.share.newFile(n.at(ctx, name), handle, false), fuse.FOPEN_DIRECT_IO, 0
}

func (n *node) Rename(ctx context.Context, name string, folder fs.InodeEmbedder, newName string, flags uint32) syscall.Errno {
	to := folder.(*node)
	n.share.setMissing(to.at(ctx, ""), newName, false)
	target := to.at(ctx, newName)
	if exists(target.path) {
		n.share.keepOpen(target)
		n.share.replaced(target)
	}
	return n.LoopbackNode.Rename(ctx, name, folder, newName, flags)
}

func (n *node) Unlink(ctx context.Context, name string) syscall.Errno {
	n.share.keepOpen(n.at(ctx, name))
	return n.LoopbackNode.Unlink(ctx, name)
}

func (n *node) Open(ctx context.Context, flags uint32) (fs.FileHandle, uint32, syscall.Errno) {
	handle, _, errno := n.LoopbackNode.Open(ctx, flags)
	if errno != 0 {
		return nil, 0, staleIfGone(errno)
	}
	at := n.at(ctx, "")
	return n.share.newFile(at, handle, n.share.losesRace(at)), fuse.FOPEN_DIRECT_IO, 0
}

func (n *node) Getattr(ctx context.Context, handle fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	return staleIfGone(n.LoopbackNode.Getattr(ctx, handle, out))
}

// staleIfGone is the server's answer about a file that was looked up and is no more.
func staleIfGone(errno syscall.Errno) syscall.Errno {
	if errno == syscall.ENOENT {
		return syscall.ESTALE
	}
	return errno
}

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
	takenAway := gone && !f.kept.Load() && !f.share.spares(f.view)
	stale := f.lostRace || takenAway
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
