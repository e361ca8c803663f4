package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/dustin/go-humanize"
	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// When rows are chosen, or come several to a row of the list, shards are filled across
// the borders of files. The splitter then sees the whole list as one file.

const (
	// wholeList is that file's index in the ledger.
	wholeList = -1
	// estimateInterval is how often the plan's number of rows is estimated anew.
	estimateInterval = 5 * time.Second
)

// sortMemory is 0, for the sorter's default, unless a test lowers it.
var sortMemory int

func (l *List) newSpace() *sorter.Space {
	return &sorter.Space{Dir: cmp.Or(l.config.ScratchDir, os.TempDir()), Memory: sortMemory}
}

func (l *List) isOneFile() bool {
	isFiltered := l.datasets != nil && l.datasets.Filtered
	return chooses(l.config) || l.config.GroupRows || l.flattens() || isFiltered
}

func (s *splitter) splitChosen(ctx context.Context) error {
	if s.verified != nil {
		return errVerified // choosing twice would take too long, so shards are checked as they are cut
	}
	f := &fileSplit{splitter: s, form: column.Packed, flaws: newFlaws(&listFile{location: "the list"}, s.hooks.Warn)}
	saved, err := loadEntry[fileRecord](ctx, s.ledger.store, filesDir, wholeList)
	if err != nil {
		return err
	}
	if saved != nil {
		now, err := s.wholeRecord(ctx, saved.Rows)
		if err != nil {
			return err
		}
		f.trusted = now == *saved
	}
	if f.trusted {
		if skipped, err := f.skip(ctx, saved.Rows); skipped || err != nil {
			return err
		}
	}
	if err := f.end(ctx, f.readChosen(ctx)); err != nil {
		return err
	}
	if f.pictures > 0 { // a resume that trusts the record does not count them
		err := s.plan.update(ctx, func(m *Manifest) error {
			m.Pictures = f.pictures
			return nil
		})
		if err != nil {
			return err
		}
	}
	record, err := s.wholeRecord(ctx, f.taken)
	if err != nil {
		return err
	}
	return s.ledger.putFile(ctx, wholeList, record)
}

// wholeRecord describes all the files by their sizes and dates.
func (s *splitter) wholeRecord(ctx context.Context, rows int64) (fileRecord, error) {
	if err := s.list.statAll(ctx); err != nil {
		return fileRecord{}, err
	}
	record := fileRecord{Reading: s.ledger.reading, FirstShard: s.plan.Manifest().FirstShard, Rows: rows}
	hash := xxh3.New()
	for _, file := range s.list.allFiles() {
		info, err := file.stat(ctx)
		if err == nil && info.ContentID != "" {
			fmt.Fprintln(hash, info.Size, info.ContentID)
			record.ContentID = info.ContentID
			continue
		}
		if err != nil || info.ModTime.IsZero() || info.Size < 0 {
			return fileRecord{}, file.annotate(err)
		}
		fmt.Fprintln(hash, info.Size, info.ModTime.UnixNano())
		record.Modified = max(record.Modified, info.ModTime.UnixNano())
	}
	record.Hash = hashText(hash.Sum64())
	return record, nil
}

// readChosen deals the rows that are kept to shards.
func (f *fileSplit) readChosen(ctx context.Context) (err error) {
	space := f.list.newSpace()
	defer func() { err = cmp.Or(err, space.Close()) }()
	rows := column.NewBuilder(arrow.BinaryTypes.Binary)
	var c *chooser
	var estimated time.Time
	flush := func() error {
		batch := table.Batch{Len: rows.Len(), Columns: []arrow.Array{rows.Array()}}
		rows.Reset()
		if err := f.take(ctx, batch); err != nil || time.Since(estimated) < estimateInterval {
			return err
		}
		estimated = time.Now()
		return f.estimateRows(ctx, c.progress())
	}
	c, err = f.list.newChooser(ctx, space, f.hooks.Warn, func(row []byte) error {
		rows.AppendBytes(row)
		if f.list.config.GroupRows {
			f.pictures += picturesIn(row)
		}
		endsShard := (f.taken+int64(rows.Len()))%int64(f.list.config.NumberSamplePerShard) == 0
		if rows.Len() < batchRows && rows.Size() < batchBytes/4 && !endsShard && f.list.allowed(1, f.taken+int64(rows.Len())) > 0 {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	space.FirstSpill = func(taken int64) error { return c.checkScratch(space.Dir, taken) }
	err = c.run(ctx)
	endsMidBatch := errors.Is(err, errMaxRows) && rows.Len() > 0
	if err == nil || endsMidBatch {
		err = cmp.Or(flush(), err)
	}
	if err == nil {
		f.listRows, f.dropped = c.counts()
		f.further = c.finishJoins()
		f.checkShares()
		if c.read.bare > 0 { // rows with no URL never reach the chooser
			f.listRows += c.read.bare
			f.dropped = slices.Insert(f.dropped, 0, manifest.Dropped{Step: manifest.NoURLStep, Rows: c.read.bare})
		}
	}
	if errors.Is(err, errMaxRows) && c.read.bare > 0 {
		f.hooks.Warn(fmt.Sprintf("%d of the list's rows that were read had no URL, and made no sample", c.read.bare))
	}
	return err
}

func (f *fileSplit) estimateRows(ctx context.Context, progress float64) error {
	if progress == 0 {
		return nil
	}
	return f.plan.update(ctx, func(m *Manifest) error {
		totals{rows: f.list.allowed(int64(float64(f.taken)/progress), 0)}.enter(m)
		if !m.Complete {
			m.Pictures = int64(float64(m.Rows) * float64(f.pictures) / float64(max(f.taken, 1)))
		}
		return nil
	})
}

// checkScratch says how much room sorting will need, going by what it has taken for
// the list so far, and refuses to begin if that is plainly not there.
func (c *chooser) checkScratch(dir string, taken int64) error {
	options := c.list.config
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err != nil {
		return fmt.Errorf("--scratch_dir %s: %w; give a folder that exists", dir, err)
	}
	free, share := disk.Bavail*uint64(disk.Bsize), c.shareRead()
	onlySample := options.Join == "" && len(options.Unique) == 0 && options.Top == "" && options.Sample >= 1
	if share == 0 || onlySample {
		c.warn(fmt.Sprintf("sorting the rows in %s, which has %s free; it needs about their size, uncompressed", dir, humanize.Bytes(free)))
		return nil
	}
	least := uint64(float64(taken) / share)
	if least > free {
		return fmt.Errorf("sorting the list needs about %s in %s, which has %s free; give --scratch_dir a folder with room", humanize.Bytes(least), dir, humanize.Bytes(free))
	}
	needs := "about " + humanize.Bytes(least)
	if len(c.steps) > 1 { // one fills while the one before it empties
		needs = humanize.Bytes(least) + " to " + humanize.Bytes(2*least)
	}
	if c.joiners != nil {
		needs += " and the size of the joined table"
	}
	c.warn(fmt.Sprintf("sorting the list needs %s in %s, which has %s free; the first shard comes once all of it is read", needs, dir, humanize.Bytes(free)))
	return nil
}
