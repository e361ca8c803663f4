package storage

import (
	"io"
	"io/fs"
	"os"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/nfs"
)

func TestNFSConforms(t *testing.T) {
	share := nfs.Mount(t, t.TempDir())
	for _, check := range []func(*testing.T, Store){
		missingThings, exclusiveHasOneWinner, readersSeeWholeFiles, tokensServeOnce, publishesFolders, removesTrees, survivesChurn,
	} {
		t.Run("", func(t *testing.T) { check(t, newDisk(share.Dir+"/"+t.Name())) })
	}
}

func TestNFSHidesNoFileOfAnotherClient(t *testing.T) {
	share := nfs.Mount(t, t.TempDir())
	for name, look := range map[string]func(t *testing.T, ours Store, token string){
		"Open": func(t *testing.T, ours Store, _ string) { wantFile(t, ours, "a/b/f", []byte("new")) },
		"List": func(t *testing.T, ours Store, _ string) { wantList(t, ours, "a/b", "f") },
		"Stat": func(t *testing.T, ours Store, _ string) {
			_, err := ours.Stat(t.Context(), "a/b/f")
			must(t, err)
		},
		"Publish": func(t *testing.T, ours Store, token string) { must(t, ours.Publish(t.Context(), "g", token)) },
		"Remove": func(t *testing.T, ours Store, _ string) {
			must(t, ours.Remove(t.Context(), "a/b/f"))
			wantList(t, newDisk(share.Server+"/"+t.Name()), "a/b")
		},
	} {
		t.Run(name, func(t *testing.T) {
			ours, theirs := newDisk(share.Dir+"/"+t.Name()), newDisk(share.Server+"/"+t.Name())
			must(t, ours.Put(t.Context(), "first", nil, 0))
			for _, name := range []string{"a/b/f", "_job"} {
				_, err := os.Stat(ours.Location(name))
				wantError(t, err, fs.ErrNotExist)
			}
			must(t, theirs.Put(t.Context(), "a/b/f", []byte("new"), 0))
			_, token := seal(t, theirs, "g", nil)
			_, err := os.Stat(ours.Location("a/b/f"))
			wantError(t, err, fs.ErrNotExist) // or the mount has no fault to get over
			look(t, ours, token)
		})
	}
}

func TestNFSFileIsReplacedWhileItIsRead(t *testing.T) {
	share := nfs.Mount(t, t.TempDir())
	ours, theirs := newDisk(share.Dir), newDisk(share.Server)
	small, large := noise(1, 1000), noise(1, 2*headSize)
	for name, c := range map[string]struct {
		old, new []byte // nil removes it
		cause    error
	}{
		"small":          {small, noise(2, 2000), nil},
		"the same bytes": {large, large, nil},
		"other bytes":    {large, noise(2, len(large)), ErrChanged},
		"longer":         {large, noise(1, 3*headSize), ErrChanged},
		"removed":        {large, nil, fs.ErrNotExist},
	} {
		t.Run(name, func(t *testing.T) {
			must(t, theirs.Put(t.Context(), name, c.old, 0))
			file, err := ours.Open(t.Context(), name)
			must(t, err)
			_, err = io.ReadFull(file, make([]byte, 100))
			must(t, err)
			must(t, theirs.Remove(t.Context(), name))
			if c.new != nil {
				must(t, theirs.Put(t.Context(), name, c.new, 0))
			}
			rest, err := readAll(file, nil)
			if c.cause != nil {
				wantError(t, err, c.cause, ours.Location(name))
				return
			}
			wantBytes(t, rest, err, c.old[100:])
		})
	}
}
