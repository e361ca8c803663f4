package hub

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
)

// A commit is a tree of files that never changes.
type commit struct {
	id      string
	entries map[string]*entry
	paths   []string // sorted
}

// An entry is a file or a folder, in the form of a listing.
type entry struct {
	Type string   `json:"type"`
	OID  string   `json:"oid"`
	Size int      `json:"size"`
	Path string   `json:"path"`
	LFS  *pointer `json:"lfs,omitempty"`
	data []byte
}

// A pointer stands in Git for a file that lies on the CDN.
type pointer struct {
	OID         string `json:"oid"`
	Size        int    `json:"size"`
	PointerSize int    `json:"pointerSize"`
}

func newCommit(id string, files map[string][]byte) *commit {
	const largestInGit = 10 << 20
	c := &commit{id: id, entries: map[string]*entry{}}
	for name, data := range files {
		file := &entry{Type: "file", OID: fmt.Sprintf("%x", sha1.Sum(data)), Size: len(data), Path: name, data: data}
		if len(data) > largestInGit || slices.Contains([]string{".parquet", ".arrow", ".gz", ".zst", ".npy", ".npz"}, path.Ext(name)) {
			file.LFS = &pointer{OID: fmt.Sprintf("%x", sha256.Sum256(data)), Size: len(data), PointerSize: 132}
		}
		c.entries[name] = file
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			c.entries[folder] = &entry{Type: "directory", OID: id, Path: folder}
		}
	}
	c.paths = slices.Sorted(maps.Keys(c.entries))
	return c
}
