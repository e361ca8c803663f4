package catalog

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

const (
	pathColumn   = "path"
	folderColumn = "folder"
	// readersAtOnce hides the round trip that each small file costs.
	readersAtOnce = 16
)

// A folderLister makes a row of each file that is a picture.
type folderLister struct {
	*lister
	out      recorder
	first    string   // picture
	metadata []string // files that describe many pictures
}

// add takes a folder's pictures and what belongs to them, and returns its other files.
func (f *folderLister) add(ctx context.Context, dir *directory) (others []string, err error) {
	used := make([]bool, len(dir.all))
	for names := range slices.Chunk(dir.selected, batchRows) {
		pictures := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isPicture(name) })
		if err := f.addPictures(ctx, dir, pictures, used); err != nil {
			return nil, err
		}
	}
	for at, name := range dir.all {
		if isMetadata(name) && !used[at] {
			used[at] = true
			f.metadata = append(f.metadata, name)
		}
	}
	for _, name := range dir.selected {
		at, found := slices.BinarySearch(dir.all, name)
		isUsed := found && used[at]
		if !isUsed && !isPicture(name) {
			others = append(others, name)
		}
	}
	return others, nil
}

func (f *folderLister) addPictures(ctx context.Context, dir *directory, names []string, used []bool) error {
	beside := make([]sidecars, len(names))
	readers, failed := errgroup.WithContext(ctx)
	readers.SetLimit(readersAtOnce)
	for i, name := range names {
		var files []string
		for _, at := range dir.sidecarsOf(name) {
			used[at] = true
			files = append(files, dir.all[at])
		}
		if files != nil {
			readers.Go(func() error { return f.readSidecars(failed, files, &beside[i]) })
		}
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	var r record
	for i, name := range names {
		if f.first == "" {
			f.first = name
		}
		f.noteFormat(lastExtension(name))
		r = r[:0].withPlace(place.Place{File: place.File{Root: f.root, Name: name, Kind: place.Picture}})
		r = r.withText(row.KeyColumn, withoutExtension(name))
		r = r.withText(pathColumn, name)
		r = r.withText(folderColumn, path.Base(f.folder.Location(path.Dir(name))))
		r = append(append(r, beside[i].plain...), beside[i].fields...)
		if err := f.out.add(r); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r record) withPlace(p place.Place) record {
	return r.withText(export.PlaceColumn, string(p.Append(nil)))
}

func withoutExtension(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

// sidecarsOf finds a.txt or a.jpg.txt for a.jpg, and so on.
func (d *directory) sidecarsOf(picture string) (places []int) {
	for _, stem := range []string{picture + ".", withoutExtension(picture) + "."} {
		at, _ := slices.BinarySearch(d.all, stem)
		for ; at < len(d.all) && strings.HasPrefix(d.all[at], stem); at++ {
			if isSidecar(d.all[at]) && !strings.Contains(d.all[at][len(stem):], ".") {
				places = append(places, at)
			}
		}
	}
	return places
}

func (f *folderLister) readSidecars(ctx context.Context, names []string, into *sidecars) error {
	for _, name := range names {
		file, err := f.folder.Open(ctx, name)
		if err != nil {
			return err
		}
		err = into.read(lastExtension(name), file, file.Size())
		_ = file.Close() // it was only read
		if err != nil {
			return fmt.Errorf("%s: %w", f.folder.Location(name), err)
		}
	}
	return nil
}

func (f *folderLister) finish(ctx context.Context) (*Source, error) {
	chunks, err := f.out.finish()
	if err == nil && len(f.metadata) > 0 && f.first != "" {
		chunks, err = f.joinMetadata(ctx, chunks)
	}
	if err != nil {
		return nil, err
	}
	return f.sourceOf(chunks)
}
