package writer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"strings"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// Stored is a done shard, open for reading. Its Layout, Schema, Records and
// Outcome fit a Shard, and committing them at a higher pass gives the same bytes.
// It is safe for concurrent use, and is quickest when read in row order.
type Stored struct {
	// Stats are counted from the rows if the stats file is damaged.
	Stats Stats
	// Layout is inferred from the files for a shard of img2dataset's.
	Layout shardfile.Layout
	Rows   int
	// Schema has the leading columns, and always ends with the key.
	Schema *arrow.Schema
	// Records yields the rows in the order of the list, any number of times.
	Records iter.Seq2[arrow.Record, error]

	ctx        context.Context
	dataset    *Dataset
	name       ShardName
	withImages bool

	file *parquetFile
	// Places in the file of the columns of Schema, and of the outcome's fields.
	leading  []int
	outcomes map[int]row.Column
	// order gives each row's place in the file; nil means its own number.
	order []int32

	mu      sync.Mutex
	cache   groupCache
	samples sampleReader // nil until a picture is wanted
}

// Read opens a done shard, ours or img2dataset's, having finished any swap of it
// that was cut short. Reads of the shard end with ctx. The caller closes it.
//
// With withImages, outcomes carry their pictures, and the shard is first checked
// as by Verify, so that no damage is copied under a new checksum.
//
// The error matches fs.ErrNotExist if the shard is not done, ErrDataMissing if
// a file that is needed was moved away or the format is dummy, and ErrDamaged
// if the shard needs a repair.
func (d *Dataset) Read(ctx context.Context, name ShardName, withImages bool) (*Stored, error) {
	stats, err := d.settledStats(ctx, name)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return nil, err
	}
	if withImages {
		if err := d.checkMetadataDigest(ctx, name, stats); err != nil {
			return nil, err
		}
	}
	s, err := d.openStored(ctx, name, stats)
	if err != nil {
		return nil, err
	}
	if withImages {
		if err := s.checkSamples(); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	s.withImages = withImages
	return s, nil
}

// settledStats reads a shard's stats once no swap of it is half done.
func (d *Dataset) settledStats(ctx context.Context, name ShardName) (Stats, error) {
	commits, err := d.commits(ctx)
	if err != nil {
		return Stats{}, err
	}
	for _, entry := range commits[name.ID] {
		if entry.tag == journalTag {
			if err := d.rollForward(ctx, entry); err != nil && !errors.Is(err, errVoid) {
				return Stats{}, err
			}
		}
	}
	return d.Stats(ctx, name.ID, name.Digits)
}

// openStored takes the zero Stats for those of a damaged file.
func (d *Dataset) openStored(ctx context.Context, name ShardName, stats Stats) (*Stored, error) {
	if traits(stats.Layout).StatsOnly {
		return nil, fmt.Errorf("shard %s of %s has the dummy format: %w", name, d.Location(), ErrDataMissing)
	}
	file, err := d.openParquet(ctx, fileName(name, metadataSuffix))
	if err != nil {
		return nil, d.missing(fileName(name, metadataSuffix), err)
	}
	s, err := d.newStored(ctx, name, stats, file)
	if err == nil && stats.Pass == 0 {
		err = file.checkStart()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// newStored returns what it has found out even with an error.
func (d *Dataset) newStored(ctx context.Context, name ShardName, stats Stats, file *parquetFile) (*Stored, error) {
	s := &Stored{
		Stats: stats, Layout: stats.Layout, Rows: file.rows(),
		ctx: ctx, dataset: d, name: name, file: file, cache: groupCache{file: file},
	}
	s.Records = s.records
	if stats.FormatVersion > 0 {
		return s, s.mapColumns()
	}
	return s, s.infer()
}

// missing turns the lack of a done shard's file into ErrDataMissing.
func (d *Dataset) missing(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is missing: %w", d.store.Location(name), ErrDataMissing)
	}
	return err
}

// mapColumns sorts the file's columns by Layout into the key, the outcome's
// fields, the picture, and all others, which lead.
func (s *Stored) mapColumns() error {
	file := s.file
	key, hash := file.column(row.KeyColumn), file.column(s.Layout.Hash)
	if key < 0 || file.column(row.URLColumn) < 0 {
		return file.explain(errors.New("it has no key or no url column"))
	}
	if s.Layout.GroupRows && file.column(row.PositionColumn) < 0 {
		return file.explain(errors.New("it has no position column"))
	}
	s.outcomes = map[int]row.Column{}
	columns, err := outcomeColumns(s.Layout)
	if err != nil {
		return file.explain(err) // an inferred layout has the file's names
	}
	for _, column := range columns {
		if file.column(column.Name) < 0 {
			return file.explain(fmt.Errorf("it has no %s column", column.Name))
		}
		s.outcomes[file.column(column.Name)] = column
	}
	for i, field := range file.schema.Fields() {
		_, isOutcome := s.outcomes[i]
		isPicture := traits(s.Layout).InColumn && field.Name == s.Layout.EncodeFormat
		if s.Layout.HashFollows && field.Name == row.URLColumn && hash > key {
			s.leading = append(s.leading, hash)
		}
		isExpectedHash := i == hash && hash < key
		if i != key && !isPicture && (!isOutcome || isExpectedHash) {
			s.leading = append(s.leading, i)
		}
	}
	s.leading = append(s.leading, key)
	var fields []arrow.Field
	for _, i := range s.leading {
		fields = append(fields, nullable(file.schema.Field(i).Name, coltype.InDataset(file.schema.Field(i).Type)))
	}
	s.Schema = arrow.NewSchema(fields, nil)
	return nil
}

func (s *Stored) hasCaptions() bool { return s.file.column(row.CaptionColumn) >= 0 }

func (s *Stored) value(row, column int) (value, error) {
	if row < 0 || row >= s.Rows {
		return value{}, fmt.Errorf("shard %s has %d rows, and no row %d", s.name, s.Rows, row)
	}
	return s.cache.value(s.position(row), column)
}

// position returns a row's place in the file.
func (s *Stored) position(row int) int {
	if s.order != nil {
		return int(s.order[row])
	}
	return row
}

func (s *Stored) records(yield func(arrow.Record, error) bool) {
	const batchRows, batchBytes = 256, 1 << 20
	builder := array.NewRecordBuilder(memory.DefaultAllocator, s.Schema)
	for row := range s.Rows {
		if err := s.copyRow(builder, row); err != nil {
			yield(nil, err)
			return
		}
		full := builder.Field(0).Len() == batchRows || recordBytes(builder) >= batchBytes
		if !full && row < s.Rows-1 {
			continue
		}
		if !yield(builder.NewRecord(), nil) {
			return
		}
	}
}

func (s *Stored) copyRow(builder *array.RecordBuilder, row int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, column := range s.leading {
		v, err := s.value(row, column)
		if err != nil {
			return err
		}
		v.copyTo(builder.Field(i))
	}
	return nil
}

// Outcome returns what became of a row. Its Image is valid until the next call.
func (s *Stored) Outcome(row int) (Outcome, error) { return s.outcome(row, s.withImages) }

// OutcomeWithImage is Outcome as if the shard had been read with images, but
// without the check of the whole shard. It suits a look at a few early rows.
func (s *Stored) OutcomeWithImage(row int) (Outcome, error) { return s.outcome(row, true) }

func (s *Stored) outcome(row int, withImage bool) (Outcome, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o, key, err := s.metadata(row)
	if err != nil || !withImage || o.Status != Success {
		return o, err
	}
	sample, err := s.sample(row, key)
	if err != nil {
		return Outcome{}, err
	}
	o.Image, o.Extension = sample.picture, sample.extension
	return o, nil
}

// setField gives an outcome the value of one of its columns.
func setField(column row.Column, o *Outcome, v value) {
	if column.Field == nil {
		setStageValue(column, o, v)
		return
	}
	number, _ := v.signed()
	switch field := column.Field(o).(type) {
	case *Status:
		*field = row.ParseStatus(v.text())
	case *string:
		*field = strings.Clone(v.text())
	case *int:
		*field = int(number)
	case *int64:
		*field = number
	}
}

func (s *Stored) metadata(index int) (o Outcome, stem string, err error) {
	for place, column := range s.outcomes {
		v, err := s.value(index, place)
		if err != nil {
			return Outcome{}, "", err
		}
		setField(column, &o, v)
	}
	if !row.Valid(o.Status) {
		return Outcome{}, "", s.file.explain(fmt.Errorf("row %d has no known status", index))
	}
	if o.Status != Success && s.Layout.Hash != "" && s.Schema.HasField(s.Layout.Hash) {
		o.Hash = "" // it is the expected one
	}
	stem, err = s.stem(index)
	return o, stem, err
}

// stem returns the name of a row's picture, less its extension.
func (s *Stored) stem(index int) (string, error) {
	key, err := s.value(index, s.file.column(row.KeyColumn))
	if err != nil || !s.Layout.GroupRows {
		return key.text(), err
	}
	position, err := s.value(index, s.file.column(row.PositionColumn))
	return groupedStem(key.text(), position), err
}

// keyOf undoes stem.
func (s *Stored) keyOf(stem string) string {
	if s.Layout.GroupRows {
		return stem[:strings.LastIndexByte(stem, '.')]
	}
	return stem
}

// Close releases the shard's files.
func (s *Stored) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.closeSamples(), s.file.Close())
}
