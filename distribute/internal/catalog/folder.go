package catalog

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/unicode/norm"

	"github.com/img2dataset-go/img2dataset-go/internal/choose"
	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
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
	out      *records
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
		if isMetadata(name) {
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
		f.first = cmp.Or(f.first, name)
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

func (f *folderLister) finish(ctx context.Context) (*Listing, error) {
	if len(f.metadata) == 0 || f.first == "" {
		return f.listingOf(f.out)
	}
	joined := f.newRecords()
	if err := f.joinMetadata(ctx, joined); err != nil {
		return nil, err
	}
	return f.listingOf(joined)
}

// fileNameColumn names a picture in a folder's metadata, as Hugging Face has it.
const fileNameColumn = "file_name"

// joinMetadata adds to each picture the row that a metadata file has for it. It sorts both, so
// that memory does not grow with them.
func (f *folderLister) joinMetadata(ctx context.Context, out *records) (err error) {
	const sortMemory = 4 << 20
	space := &sorter.Space{Dir: cmp.Or(f.config.ScratchDir, os.TempDir()), Memory: sortMemory}
	defer func() { err = cmp.Or(err, space.Close()) }()
	join := choose.NewJoin(ctx, space, choose.JoinOptions{KeepAll: true}, out.add)
	var described int64
	for _, name := range f.metadata {
		err := f.readMetadata(ctx, name, func(picture string, r record) error {
			described++
			return join.AddToTable(norm.NFC.Bytes([]byte(picture)), r)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", f.folder.Location(name), err)
		}
	}
	err = f.out.each(func(r record) error { return join.Add(norm.NFC.Bytes(r.text(pathColumn)), r) })
	if err != nil {
		return err
	}
	if err := join.Finish(); err != nil {
		return err
	}
	f.count("further rows of metadata for a picture", join.Further)
	f.count("rows of metadata that name none of its pictures", described-join.Matched-join.Further)
	return nil
}

// readMetadata visits each row with the name of its picture within the root.
func (f *folderLister) readMetadata(ctx context.Context, name string, visit func(picture string, r record) error) error {
	options := table.Options{
		Encoding: f.config.InputEncoding, Delimiter: f.config.Delimiter, Quoting: f.config.Quoting, Decimal: f.config.Decimal,
		NoURLs: true, Whole: true, Columns: []table.Column{{Name: fileNameColumn, Flag: "a picture's"}},
	}
	t, names, err := f.describeAll(ctx, name, options)
	if columns, lacks := table.LacksColumn(err); lacks {
		f.notify(fmt.Sprintf("%s is left out, as it has no column %s but %.200s; to use it, give it to --join, with --join_on %s=COLUMN",
			f.folder.Location(name), fileNameColumn, strings.Join(columns, ", "), pathColumn))
		return nil
	}
	if err != nil {
		return err
	}
	return f.eachRecord(ctx, name, t, names, func(first column.Cell, r record) error {
		picture, _ := first.Text()
		picture = column.Mend(picture, true)
		return visit(path.Join(path.Dir(name), strings.ReplaceAll(strings.TrimSpace(string(picture)), `\`, "/")), r)
	})
}
