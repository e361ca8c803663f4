package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// wantOnDisk is wantList for hidden files too.
func wantOnDisk(t *testing.T, dir string, want int) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != want {
		t.Fatalf("%s holds %v (%v), want %d entries", dir, entries, err, want)
	}
}

func TestFullDisk(t *testing.T) {
	tmpfs := testenv.Tmpfs(t, 64<<10)
	store, ctx, data := newDisk(tmpfs.Dir), t.Context(), noise(1, 100<<10)
	must(t, store.Put(ctx, "f", []byte("old"), Durable))
	wantError(t, store.Put(ctx, "f", data, Durable), syscall.ENOSPC, store.Location("f")+":", "free some space")
	wantError(t, store.Put(ctx, "g", data, Exclusive), syscall.ENOSPC)

	staged, err := store.Stage(ctx, "f", "")
	must(t, err)
	_, err = staged.Write(noise(1, 1<<20))
	wantError(t, err, syscall.ENOSPC, store.Location("f"))
	tmpfs.Grow(4 << 20)
	_, err = staged.Seal()
	wantError(t, err, syscall.ENOSPC) // a file with a hole must never get a token
	staged.Abort()
	wantFile(t, store, "f", []byte("old"))
	wantOnDisk(t, tmpfs.Dir, 1)

	tmpfs.SetReadOnly(true)
	wantError(t, store.Put(ctx, "dir/f", data, 0), syscall.EROFS, "writable")
	wantError(t, store.Remove(ctx, "f"), syscall.EROFS)
	tmpfs.SetReadOnly(false)
	must(t, store.Put(ctx, "f", data, Durable))
	wantFile(t, store, "f", data)
}

func TestQuotaNamesTheWayOut(t *testing.T) {
	err := Explain("write", "/d/0.tar", &fs.PathError{Op: "close", Path: "/d/.tmp", Err: syscall.EDQUOT})
	wantError(t, err, syscall.EDQUOT, "cannot write /d/0.tar: ", "quota raised")
}

func TestGroupsCanShare(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o007))
	root := t.TempDir()
	must(t, os.Chmod(root, 0o770|fs.ModeSetgid))
	store := newDisk(root)
	must(t, store.Put(t.Context(), "a/put", nil, 0))
	must(t, store.Put(t.Context(), "a/claim", nil, Exclusive))
	_, token := seal(t, store, "b/staged", nil)
	must(t, store.Publish(t.Context(), "b/staged", token))
	parent, err := os.Stat(root)
	must(t, err)
	folder := parent.Mode()
	for name, want := range map[string]fs.FileMode{"a/put": 0o660, "a/claim": 0o660, "b/staged": 0o660, "a": folder, "b": folder} {
		info, err := os.Stat(store.Location(name))
		must(t, err)
		if info.Mode() != want {
			t.Errorf("%s has mode %v, want %v", name, info.Mode(), want)
		}
	}
}

func TestTokenSurvivesAMove(t *testing.T) {
	before, after := newDisk(filepath.Join(t.TempDir(), "a")), newDisk(filepath.Join(t.TempDir(), "b"))
	_, token := seal(t, before, "f", []byte("data"))
	must(t, os.Rename(before.root, after.root))
	must(t, after.Publish(t.Context(), "f", token))
	wantFile(t, after, "f", []byte("data"))
	wantError(t, after.Publish(t.Context(), "g", "f"), fs.ErrNotExist) // a published file is no token
	wantError(t, after.Publish(t.Context(), "new/f", token), fs.ErrNotExist)
	wantList(t, after, "", "_job/", "f")
}

func TestExclusiveWhenNFSRepeatsTheLink(t *testing.T) {
	store := newDisk(t.TempDir())
	store.link = func(from, to string) error {
		_ = os.Link(from, to) // the reply to this one is lost
		return os.Link(from, to)
	}
	must(t, store.Put(t.Context(), "f", nil, Exclusive))
	wantError(t, store.Put(t.Context(), "f", nil, Exclusive), fs.ErrExist)
	wantOnDisk(t, store.root, 1)
}

func TestGuardOfADeadWriterGoesStale(t *testing.T) {
	store := newDisk(t.TempDir())
	store.link = func(_, _ string) error { return errors.ErrUnsupported }
	store.renameNew = store.link
	guard, longAgo := guardOf(store.Location("f")), time.Now().Add(-time.Hour)
	must(t, os.Mkdir(guard, 0o777))
	must(t, os.Chtimes(guard, longAgo, longAgo))
	must(t, store.Put(t.Context(), "f", nil, Exclusive))
	wantOnDisk(t, store.root, 1)
}

func TestListFollowsLinksOverSeveralBatches(t *testing.T) {
	store := newDisk(t.TempDir())
	var want []string
	for i := range 1100 {
		want = append(want, fmt.Sprintf("%04d", i))
		must(t, os.WriteFile(store.Location(want[i]), nil, 0o666))
	}
	must(t, os.Symlink(t.TempDir(), store.Location("link")))
	wantList(t, store, "", append(want, "link/")...)
}

func TestFileInPlaceOfAFolder(t *testing.T) {
	store := newDisk(t.TempDir())
	must(t, store.Put(t.Context(), "f", nil, 0))
	wantError(t, store.Put(t.Context(), "f/a/b", nil, 0), syscall.ENOTDIR, "a file stands where")
}

func TestPipeHasNoSize(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(pipe, 0o600))
	go func() { _ = os.WriteFile(pipe, []byte("rows"), 0) }()
	file, err := OpenFile(t.Context(), pipe, Options{})
	must(t, err)
	if file.Size() != -1 {
		t.Errorf("Size = %d", file.Size())
	}
	got, err := readAll(file, nil)
	wantBytes(t, got, err, []byte("rows"))
}
