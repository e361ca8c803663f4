package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
)

// A List is the files of --url_list, ready to be cut into shards. It serves
// one Create or Write at a time.
type List struct {
	config  Config
	opts    OpenOptions
	storage storage.Options
	side
	joined   []*join
	datasets *export.Table // that stand in for the files, or nil
	scans    bool          // all of it decides the columns and their types
	mayCopy  bool          // false for a plan that was begun as no copy
	columns  listColumns
	schema   *arrow.Schema
	input    manifest.Fingerprint
	warnings []string
	loopback bool // every URL names it
	// drawsByPlace is for an estimate, whose sample has to outlast no change.
	drawsByPlace bool
	closing      sync.Once
}

// OpenOptions is what opening a list may need besides its config.
type OpenOptions struct {
	// Begun, if set, is the plan that is to be resumed. The list is read as it was
	// then: by the same rules, and on the Hub at the same commit.
	Begun *Manifest
	// Notify, if set, hears of waits for the Hub, from any goroutine.
	Notify func(message string)
	// ScanIfCheap has a new job's list scanned unasked, if it is small enough and on a disk.
	ScanIfCheap bool
	// Datasets is set by distribute.Export, to the rows of what config.URLList names.
	Datasets *export.Table
}

func newList(c Config, opts OpenOptions) (*List, error) {
	c = config.WithSecrets(c.WithDependentDefaults(nil))
	switch err := cmp.Or(config.CheckSecrets(c), c.Validate()); {
	case err != nil:
		return nil, err
	case len(c.URLList) == 0:
		return nil, errors.New("no list was given; name one with --url_list")
	case c.ImageCol != "" && opts.Datasets == nil:
		return nil, errors.New("--image_col is for pictures that a table holds itself; convert those with: img2dataset-go export LIST --image_col NAME --output_folder NEW")
	case config.MakesAllSplits(c):
		return nil, errors.New("a plan is of one dataset, so --split needs --only_split NAME here; download and export make all splits")
	}
	begun := cmp.Or(opts.Begun, &Manifest{Edition: manifest.CurrentEdition, Copies: true})
	l := &List{config: config.Following(c, begun.Options), opts: opts, datasets: opts.Datasets, mayCopy: begun.Copies}
	l.edition = begun.Edition
	l.storage = storage.Options{S3Endpoint: c.S3Endpoint, Hub: storage.NewHub(begun.Commits, opts.Notify)}
	if l.datasets != nil && l.datasets.Hub != nil {
		l.storage.Hub = l.datasets.Hub
	}
	return l, nil
}

func (l *List) checkColumns(context.Context) error {
	if !slices.ContainsFunc(l.files, func(s *listFile) bool { return s.table == nil || !s.table.Empty }) {
		return fmt.Errorf("%s has no rows; check --url_list", l.files[0].Name())
	}
	l.copies = l.mayCopy && l.isCopy()
	return l.checkGroups()
}

func (l *List) fingerprintFirst(ctx context.Context) (err error) {
	l.input = manifest.Fingerprint{Files: len(l.files), First: joinHashes(l.first())}
	if len(l.files) <= firstFiles {
		l.input.All = l.input.First
	}
	l.input.Start, err = l.files[0].start(ctx)
	return l.files[0].annotate(err)
}

// findColumns describes the first files, and once more if the options need their names.
func (l *List) findColumns(ctx context.Context) error {
	c := l.config
	l.side = side{files: l.files, title: listTitle, edition: l.edition, reading: table.Options{
		Format: c.InputFormat, Encoding: c.InputEncoding, Delimiter: c.Delimiter, Quoting: c.Quoting,
		Decimal: c.Decimal, ColumnNames: c.ColumnNames, NoURLs: c.URLTemplate != "",
		Whole: l.scans, Memory: c.MaxMemory, FirstEdition: l.isFirstEdition(),
	}}
	if !needsNames(c) && l.datasets == nil {
		url := newURLSource(c.URLCol, "--url_col")
		l.urls = []*urlSource{url}
		if err := l.planAndDescribe(ctx); err != nil {
			return err
		}
		if err := l.findList(ctx, url, l.files[0], nil); err != nil || !url.isList() {
			return err
		}
	}
	return inOrder(ctx, l.findURLSources, l.findTemplateNames, l.readJoined, l.planAndDescribe)
}

func (l *List) findTemplateNames(ctx context.Context) error {
	if l.config.URLTemplate == "" {
		return nil
	}
	t, err := l.parseTemplate(l.config.URLTemplate)
	if err == nil {
		_, _, err = l.findNames(ctx, table.Column{Name: l.listsOwn(t.names[0]), Flag: "--url_template"}, l.savesAll())
	}
	return err
}

func (l *List) planAndDescribe(ctx context.Context) error {
	err := l.planColumns()
	for _, s := range l.sides() {
		if err == nil {
			err = s.describeFirst(ctx)
		}
	}
	return err
}

func (l *List) warn(format string, args ...any) {
	l.warnings = append(l.warnings, fmt.Sprintf(format, args...))
}

// Manifest returns what a new plan of the list would start with, from shard 0.
// Create may accept a list that this differs in, if it was mended after an error.
func (l *List) Manifest() Manifest {
	m := Manifest{FormatVersion: manifest.FormatVersion, Options: l.config, Input: l.input, Commits: l.storage.Hub.Commits()}
	m.Edition = l.edition
	m.Scanned = l.scans
	m.Loopback = l.loopback
	m.Copies, m.HashFollows = l.copies, l.hashFollows()
	if l.datasets != nil {
		m.FormatVersion = manifest.ExportVersion
		m.Export = &l.datasets.Export
	}
	l.roughTotals().enter(&m)
	return m
}

// Files returns the locations of the list's files, in the order that they are
// read, and those of a table that it is joined with. Standard input is not among them.
func (l *List) Files() []string {
	var locations []string
	for _, s := range l.allFiles() {
		if s.location != "-" && s.datasets == nil {
			locations = append(locations, s.location)
		}
	}
	return locations
}

// Schema returns the columns of the list's shards.
func (l *List) Schema() *arrow.Schema { return l.schema }

// UnusedColumns returns those of the list's first file that its shards do not keep.
func (l *List) UnusedColumns() []string {
	names := l.files[0].table.Names
	index, saved := table.NewIndex(names), map[string]bool{}
	for _, c := range slices.Concat(l.columns.saved, l.columns.urlSources) {
		saved[index.Canonical(c.wanted.Name)] = true
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return saved[name] })
}

// Close frees what is held of pipes, and of an export's sources.
func (l *List) Close() (err error) {
	l.closing.Do(func() {
		if l.datasets != nil && l.datasets.Close != nil {
			l.datasets.Close()
		}
		for _, s := range l.allFiles() {
			if s.pipe != nil {
				err = errors.Join(err, s.pipe.close())
			}
		}
	})
	return err
}
