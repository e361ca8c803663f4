// Package nfs mounts a folder that has the two faults of an NFS client, so that
// they reach the built program and every file that it touches. Each process is a
// client of its own.
//
// A client remembers "no such file" until it opens the folder, where a real one
// forgets within a minute. A file that another client has replaced or removed
// gives ESTALE to those who hold it open.
package nfs

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// A Share is a folder that clients see through a mount.
type Share struct {
	Dir    string // the mount
	Server string // the folder itself; what is done here is another client's doing

	// Stale and Hidden count the faults so far: reads that gave ESTALE, and files
	// that were there and were said not to be.
	Stale, Hidden atomic.Int64

	spared atomic.Bool // the test's own process

	mu      sync.Mutex
	missing map[view]map[string]bool // the names that a client does not find in a folder
	open    map[*file]bool
	raced   map[view]bool     // a client has lost the race for this file once
	writers map[string]string // by path: the client that last replaced the file
}

// A view is a path as one client has it.
type view struct{ client, path string }

// Mount serves a new share at dir until the test ends.
func Mount(t testing.TB, dir string) *Share {
	t.Helper()
	testenv.Isolated(t)
	s := &Share{
		Dir: dir, Server: t.TempDir(),
		missing: map[view]map[string]bool{}, open: map[*file]bool{}, raced: map[view]bool{}, writers: map[string]string{},
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	root := &node{&fs.LoopbackNode{RootData: &fs.LoopbackRoot{Path: s.Server}}, s}
	// With no timeouts the kernel remembers nothing, and asks for each process.
	server, err := fs.Mount(dir, root, &fs.Options{MountOptions: fuse.MountOptions{DirectMountStrict: true, DisableReadDirPlus: true}})
	if err != nil {
		testenv.Missing(t, "cannot mount with FUSE: %v", err)
	}
	t.Cleanup(func() {
		if err := server.Unmount(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// SpareTest lets the test's own process see the folder as it is.
func (s *Share) SpareTest() { s.spared.Store(true) }

func (s *Share) spares(at view) bool {
	return s.spared.Load() && at.client == strconv.Itoa(os.Getpid())
}

// client names the process that a request comes from. The kernel names its thread.
func client(ctx context.Context) string {
	caller, _ := fuse.FromContext(ctx)
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", caller.Pid)) // a dead one needs no name
	_, after, _ := strings.Cut(string(status), "Tgid:")
	process, _, _ := strings.Cut(after, "\n")
	return strings.TrimSpace(process)
}

func (s *Share) remembersMissing(folder view, name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.missing[folder][name] && !s.spares(folder)
}

func (s *Share) setMissing(folder view, name string, missing bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.missing[folder] == nil {
		s.missing[folder] = map[string]bool{}
	}
	s.missing[folder][name] = missing
}

func (s *Share) forget(folder view) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.missing, folder)
}

// keepOpen spares a client's own open files at a path that it is about to remove
// or replace, as NFS does by giving them a hidden name.
func (s *Share) keepOpen(at view) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for f := range s.open {
		if f.view == at {
			f.kept.Store(true)
		}
	}
}

func (s *Share) replaced(at view) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writers[at.path] = at.client
}

// losesRace makes sure of what chance brings seldom: a file that another client
// keeps replacing is replaced between an open and a read, every other time.
func (s *Share) losesRace(at view) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	writer, isReplaced := s.writers[at.path]
	if !isReplaced || writer == at.client || s.spares(at) {
		return false
	}
	s.raced[at] = !s.raced[at]
	return s.raced[at]
}
