package similar

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// Workers share a search, a band each. They meet in a folder that is named after
// the hashes, so a search of the same ones finds the bands that are done.
//
// Its list has the distinct hashes without their top bit, 8 bytes each, the largest picture's first.
// A band's links have the later rank (4 bytes), the earlier (4) and the distance (1), little-endian.
type Workers struct {
	Store storage.Store
	// Folder is where that one goes. The caller deletes it.
	Folder string
	// ScratchDir is where a worker sorts, if its machine has that folder.
	ScratchDir string
	// MinHashes is the fewest that are worth starting workers for.
	MinHashes int
	// Run has SearchBand called for some bands, and returns when all are done.
	Run func(ctx context.Context, r Request, bands shardset.Set) error
}

// A Request is what a worker is told of a search.
type Request struct {
	Folder     string `json:"folder"`
	ScratchDir string `json:"scratch_dir,omitempty"`
}

const linkBytes = 4 + 4 + 1

func hashesName(folder string) string          { return path.Join(folder, "hashes") }
func linksName(folder string, band int) string { return path.Join(folder, fmt.Sprint(band, ".links")) }

func openList(ctx context.Context, store storage.Store, folder string) (list, error) {
	info, err := store.Stat(ctx, hashesName(folder))
	return list{int(info.Size / hashBytes), func(ctx context.Context, offset int64, into []byte) error {
		return store.ReadRange(ctx, hashesName(folder), offset, into)
	}}, err
}

// SearchBand is a worker's part of a search. It sorts 12 bytes a hash.
func SearchBand(ctx context.Context, store storage.Store, r Request, number int) error {
	hashes, err := openList(ctx, store, r.Folder)
	if err != nil {
		return err
	}
	b := band{number: number, maxSlice: maxSlice}
	if _, err := os.Stat(r.ScratchDir); err == nil {
		b.dir = r.ScratchDir
	}
	return storage.Write(ctx, store, linksName(r.Folder, number), r.Folder, func(file io.Writer) error {
		var data [linkBytes]byte
		return b.search(ctx, hashes, func(l link) error {
			binary.LittleEndian.PutUint32(data[:], l.later)
			binary.LittleEndian.PutUint32(data[4:], l.earlier)
			data[8] = l.distance
			_, err := file.Write(data[:])
			return err
		})
	})
}

// search has the missing bands searched, and reads the links of all.
func (w *Workers) search(ctx context.Context, folder string, hashes list, found func(link) error) error {
	var missing shardset.Set
	for band := range bandCount {
		_, err := w.Store.Stat(ctx, linksName(folder, band))
		if errors.Is(err, fs.ErrNotExist) {
			missing.Add(band)
		} else if err != nil {
			return err
		}
	}
	if !missing.Empty() {
		if err := w.Run(ctx, Request{folder, w.ScratchDir}, missing); err != nil {
			return err
		}
	}
	for band := range bandCount {
		if err := w.readLinks(ctx, linksName(folder, band), hashes, found); err != nil {
			return err
		}
	}
	return nil
}

func (w *Workers) readLinks(ctx context.Context, name string, hashes list, found func(link) error) error {
	file, err := w.Store.Open(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	in := bufio.NewReaderSize(file, 1<<20)
	var data [linkBytes]byte
	for left := file.Size(); left > 0; left -= linkBytes {
		if _, err := io.ReadFull(in, data[:min(left, linkBytes)]); err != nil {
			return storage.Explain("read", w.Store.Location(name), err)
		}
		l := link{binary.LittleEndian.Uint32(data[:]), binary.LittleEndian.Uint32(data[4:]), data[8]}
		fits := l.earlier <= l.later && int(l.later) < hashes.count && l.distance <= maxDistance
		if !fits || left < linkBytes {
			return fmt.Errorf("%s is damaged; run remove again", w.Store.Location(name))
		}
		if err := found(l); err != nil {
			return err
		}
	}
	return nil
}
