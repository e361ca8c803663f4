// Package catalog lists the rows of those sources of an export that are no datasets:
// pictures in folders, in webdataset tars, or in the cells of tables. It reads their
// metadata, and says where each picture lies.
package catalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/dustin/go-humanize"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/message/shell"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A Catalog opens the sources of one export. It keeps their metadata in a scratch file,
// until it is closed.
type Catalog struct {
	// Pictures reads what the sources' rows lead to.
	Pictures *place.Reader

	config  config.Config
	options storage.Options
	notify  func(string)
	scratch scratch
}

// New contacts nothing. The Catalog reads until ctx ends.
func New(ctx context.Context, c config.Config, hub *storage.Hub, notify func(string)) *Catalog {
	return &Catalog{
		Pictures: place.NewReader(ctx, c, hub), config: c, notify: notify,
		options: storage.Options{S3Endpoint: c.S3Endpoint, Hub: hub}, scratch: scratch{dir: c.ScratchDir},
	}
}

// Close frees the scratch file.
func (c *Catalog) Close() {
	c.Pictures.Close()
	c.scratch.close()
}

// A Source is the rows of a folder, a glob or some files: one for each picture.
type Source struct {
	// Schema has export.PlaceColumn first, and the key.
	Schema *arrow.Schema
	// Repeating names those of its columns that only repeat others, and need not be saved.
	Repeating []string
	Rows      int64
	// Fingerprint changes when the rows do.
	Fingerprint uint64
	// Formats has the extensions of the pictures, as far as they are known.
	Formats []string
	// HasGroups says that a sample has several pictures. Their rows follow each other, with one key.
	HasGroups bool
	// IsSequential says that a file has to be read from its start, or a row group's, for any picture.
	IsSequential bool
	// Read passes over the rows. Its arrays are Schema's, in types that those can hold, and
	// stay valid. A column that is not wanted, or that a file lacks, is nil.
	Read func(ctx context.Context, wanted []bool, batch func(columns []arrow.Array, rows int) error) error
}

// Open reads the source that count locations of Config.URLList make, from first on.
// Several must all be files.
func (c *Catalog) Open(ctx context.Context, first, count int) (*Source, error) {
	files, err := c.selectFiles(ctx, first, count)
	if err != nil {
		return nil, err
	}
	l := &lister{Catalog: c, selection: files, leftOut: map[string]int64{}, formats: map[string]bool{}}
	defer l.notifyIfSlow().Stop()
	source, err := l.list(ctx)
	if err != nil {
		return nil, err
	}
	if source.Rows == 0 && c.config.ImageCol != "" {
		return nil, fmt.Errorf("%s holds no table or tar with a picture in --image_col %q%s", l.name, c.config.ImageCol, l.describeLeftOut(", only "))
	}
	if source.Rows == 0 {
		return nil, fmt.Errorf("%s holds no picture%s; give a dataset, pictures, webdataset tars, or tables with --image_col", l.name, l.describeLeftOut(", only "))
	}
	if len(l.leftOut) > 0 {
		c.notify(l.name + l.describeLeftOut(": left out are "))
	}
	source.Formats = slices.Sorted(maps.Keys(l.formats))
	return source, nil
}

// list decides by the files that there are which kind of source this is.
func (l *lister) list(ctx context.Context) (*Source, error) {
	pictures := &folderLister{lister: l, out: recorder{scratch: &l.scratch}}
	var tars, tables []string
	err := l.walk(ctx, func(dir *directory) (err error) {
		others := dir.selected
		if l.config.ImageCol == "" {
			others, err = pictures.add(ctx, dir)
		}
		for _, name := range others {
			switch {
			case isTar(name):
				tars = append(tars, name)
			case l.named != nil, isTable(name) && !isNote(name):
				tables = append(tables, name)
			default:
				l.leaveOut(name)
			}
		}
		if len(tars) > 0 && pictures.first != "" {
			return fmt.Errorf("%s holds both pictures, such as %s, and tars, such as %s; give a glob for one kind, such as %s",
				l.name, pictures.first, tars[0], shell.Word(l.folder.Location("**/*"+extensionOf(tars[0]))))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(tars) == 0 && len(tables) > 0 && pictures.first == "" {
		return l.listTables(ctx, tables)
	}
	for _, name := range tables {
		l.leaveOut(name)
	}
	if len(tars) > 0 {
		return l.listTars(ctx, tars)
	}
	return pictures.finish(ctx)
}

func (l *lister) describeLeftOut(lead string) string {
	const most = 6
	kinds := slices.SortedFunc(maps.Keys(l.leftOut), func(a, b string) int {
		return cmp.Or(cmp.Compare(l.leftOut[b], l.leftOut[a]), cmp.Compare(a, b))
	})
	var counts []string
	for _, kind := range kinds[:min(len(kinds), most)] {
		counts = append(counts, fmt.Sprintf("%s (%s)", kind, humanize.Comma(l.leftOut[kind])))
	}
	if len(kinds) > most {
		counts = append(counts, "others")
	}
	if counts == nil {
		return ""
	}
	return lead + strings.Join(counts, ", ")
}
