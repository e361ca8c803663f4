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
	"sync"
	"sync/atomic"
	"time"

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
	if c.scratch.file != nil {
		_ = c.scratch.file.Close() // only scratch
	}
}

// A Listing is the rows of one source, which is a folder, a glob or some files: one for each picture.
type Listing struct {
	// Schema has export.PlaceColumn at PlaceAt, and the key at KeyAt.
	Schema *arrow.Schema
	// Redundant names those of its columns that only repeat others, and need not be saved.
	Redundant []string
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

// The places of the columns that every Listing has.
const (
	PlaceAt = iota
	KeyAt
)

// An archive is a kind of file that holds pictures by name.
type archive struct {
	plural string // for messages
	is     func(name string) bool
	list   func(l *lister, ctx context.Context, names []string) (*Listing, error)
}

// archives has every kind. Of several in one source the first that is met is taken, and the others are left out.
var archives = []archive{
	{"tars", isTar, (*lister).listTars},
}

// archiveOf returns nil for a file that is none.
func archiveOf(name string) *archive {
	for i := range archives {
		if archives[i].is(name) {
			return &archives[i]
		}
	}
	return nil
}

// A lister makes one Listing.
type lister struct {
	*Catalog
	selection

	mu      sync.Mutex
	leftOut map[string]int64 // by a name for their kind
	formats map[string]bool

	hasGroups, isSequential atomic.Bool
}

// Open reads the source that count locations of Config.URLList make, from first on.
// Several must all be files.
func (c *Catalog) Open(ctx context.Context, first, count int) (*Listing, error) {
	files, err := c.selectFiles(ctx, first, count)
	if err != nil {
		return nil, err
	}
	l := &lister{Catalog: c, selection: files, leftOut: map[string]int64{}, formats: map[string]bool{}}
	slow := time.AfterFunc(5*time.Second, func() { c.notify("listing " + l.name + "; the first shard comes once all of it is known") })
	defer slow.Stop()
	listing, err := l.list(ctx)
	switch {
	case err != nil:
		return nil, err
	case listing.Rows == 0 && c.config.ImageCol != "":
		return nil, fmt.Errorf("%s holds no table or tar with a picture in --image_col %q%s", l.name, c.config.ImageCol, l.describeLeftOut(", only "))
	case listing.Rows == 0:
		return nil, fmt.Errorf("%s holds no picture%s; give a dataset, pictures, webdataset tars, or tables with --image_col", l.name, l.describeLeftOut(", only "))
	case len(l.leftOut) > 0:
		c.notify(l.name + l.describeLeftOut(": left out are "))
	}
	listing.Formats = slices.Sorted(maps.Keys(l.formats))
	listing.HasGroups, listing.IsSequential = l.hasGroups.Load(), l.isSequential.Load()
	return listing, nil
}

// list decides by the files that there are which kind of source this is: archives, pictures or else tables.
func (l *lister) list(ctx context.Context) (*Listing, error) {
	pictures := &folderLister{lister: l, out: l.newRecords()}
	var archived, tables []string
	var kind *archive
	err := l.walk(ctx, func(dir *directory) (err error) {
		others := dir.selected
		if l.config.ImageCol == "" {
			others, err = pictures.add(ctx, dir)
		}
		for _, name := range others {
			if kind == nil {
				kind = archiveOf(name)
			}
			switch {
			case kind != nil && kind.is(name):
				archived = append(archived, name)
			case l.named != nil, isTable(name) && !isNote(name):
				tables = append(tables, name)
			default:
				l.leaveOut(name)
			}
		}
		if archived != nil && pictures.first != "" {
			return fmt.Errorf("%s holds both pictures, such as %s, and %s, such as %s; give a glob for one kind, such as %s",
				l.name, pictures.first, kind.plural, archived[0], shell.Word(l.folder.Location("**/*"+extensionOf(archived[0]))))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if archived == nil && tables != nil && pictures.first == "" {
		return l.listTables(ctx, tables)
	}
	for _, name := range tables {
		l.leaveOut(name)
	}
	if archived != nil {
		return kind.list(l, ctx, archived)
	}
	return pictures.finish(ctx)
}

// blame names a file in an error that does not.
func (l *lister) blame(name string, err error) error {
	location := l.folder.Location(name)
	if err == nil || strings.Contains(err.Error(), location+": ") {
		return err
	}
	return fmt.Errorf("%s: %w", location, err)
}

func (l *lister) noteFormat(extension string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if format := pictureFormats[extension]; format != "" {
		l.formats[format] = true
	}
}

func (l *lister) leaveOut(name string) {
	if !isNote(name) {
		l.count(cmp.Or(strings.ToLower(extensionOf(name)), "other")+" files", 1)
	}
}

func (l *lister) count(kind string, n int64) {
	const mostKinds = 100
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.leftOut) == mostKinds && l.leftOut[kind] == 0 {
		kind = "other files"
	}
	if n > 0 {
		l.leftOut[kind] += n
	}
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
