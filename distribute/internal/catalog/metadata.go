package catalog

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/img2dataset-go/img2dataset-go/internal/choose"
	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// fileNameColumn names a picture in a folder's metadata, as Hugging Face has it.
const fileNameColumn = "file_name"

func isMetadata(name string) bool {
	name = strings.ToLower(path.Base(name))
	return name == "metadata.jsonl" || name == "metadata.csv"
}

// joinMetadata adds to each picture the row that a metadata file has for it. It sorts both, so
// that memory does not grow with them.
func (f *folderLister) joinMetadata(ctx context.Context, pictures []chunk) (_ []chunk, err error) {
	const sortMemory = 4 << 20
	space := &sorter.Space{Dir: cmp.Or(f.config.ScratchDir, os.TempDir()), Memory: sortMemory}
	defer func() { err = cmp.Or(err, space.Close()) }()
	out := recorder{scratch: &f.scratch}
	join := choose.NewJoin(ctx, space, choose.JoinOptions{KeepAll: true}, out.add)
	var described int64
	for _, name := range f.metadata {
		err := f.readMetadata(ctx, name, func(picture string, r record) error {
			described++
			return join.AddToTable(norm.NFC.Bytes([]byte(picture)), r)
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.folder.Location(name), err)
		}
	}
	err = f.scratch.each(pictures, func(r record) error { return join.Add(norm.NFC.Bytes(r.text(pathColumn)), r) })
	if err != nil {
		return nil, err
	}
	if err := join.Finish(); err != nil {
		return nil, err
	}
	f.count("further rows of metadata for a picture", join.Further)
	f.count("rows of metadata that name none of its pictures", described-join.Matched-join.Further)
	return out.finish()
}

func (r record) text(name string) []byte {
	for found, cell := range r.cells() {
		if string(found) == name {
			return cell.Raw
		}
	}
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
