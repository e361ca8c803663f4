package writer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// A Verdict is what Verify found.
type Verdict struct {
	// Problems has a line for each kind of damage. It is empty for a sound shard.
	Problems []string
	// DataMissing says that the pictures were moved away, and so not checked. That
	// alone is no problem.
	DataMissing bool
	// MetadataSound says that the Parquet file can be the source of a repair.
	MetadataSound bool
}

// Verify reads a done shard whole. It holds the sizes and checksums against the
// stats file, if that has them, and checks that data, metadata and stats agree.
// An error means that the check could not be made.
func (d *Dataset) Verify(ctx context.Context, name ShardName) (Verdict, error) {
	for {
		stats, statsErr := d.settledStats(ctx, name)
		var verdict Verdict
		err := d.verify(ctx, &verdict, name, stats, statsErr)
		if err != nil || len(verdict.Problems) == 0 {
			return verdict, err
		}
		// A retry may have replaced the files while we read them.
		if now, _ := d.settledStats(ctx, name); now.Pass <= stats.Pass {
			return verdict, nil
		}
	}
}

// note records damage, and passes on any other error.
func (v *Verdict) note(err error) error {
	switch {
	case errors.Is(err, ErrDamaged):
		v.Problems = append(v.Problems, err.Error())
	case errors.Is(err, ErrDataMissing):
		v.DataMissing = true
	default:
		return err
	}
	return nil
}

func (d *Dataset) verify(ctx context.Context, v *Verdict, name ShardName, stats Stats, statsErr error) error {
	if err := v.note(statsErr); err != nil || traits(stats.Layout).StatsOnly {
		return err
	}
	var s *Stored
	err := d.checkFile(ctx, metadataName(name), stats)
	if err == nil {
		s, err = d.openStored(ctx, name, stats)
	}
	if errors.Is(err, ErrDataMissing) {
		return d.noteLostMetadata(ctx, v, name, stats)
	}
	if err != nil {
		return v.note(err)
	}
	defer s.Close() //nolint:errcheck // only read

	counted, err := s.checkRows()
	if err != nil {
		return v.note(err)
	}
	v.MetadataSound = true
	if err := v.note(s.checkStats(counted)); err != nil {
		return err
	}
	return v.note(s.checkSamples())
}

// noteLostMetadata tells a Parquet file that is lost from a shard that was moved
// away whole, or is one of img2dataset's dummy format.
func (d *Dataset) noteLostMetadata(ctx context.Context, v *Verdict, name ShardName, stats Stats) error {
	v.DataMissing = true
	for _, format := range shardfile.Formats {
		fitsImg2dataset := stats.FormatVersion == 0 && format.OwnSamples
		possible := fitsImg2dataset || format == traits(stats.Layout)
		if !possible || format.InColumn || format.StatsOnly {
			continue
		}
		_, err := d.store.Stat(ctx, format.SamplesName(name))
		if err == nil {
			v.DataMissing = false
			v.Problems = append(v.Problems, d.store.Location(metadataName(name))+" is missing")
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// checkFile holds a file against the stats, if those record it.
func (d *Dataset) checkFile(ctx context.Context, file string, stats Stats) error {
	if _, recorded := stats.Files[file]; !recorded {
		return nil
	}
	found, err := d.measure(ctx, file)
	if err != nil {
		return d.missing(file, err)
	}
	return d.checkDigest(file, found, stats)
}

func (d *Dataset) checkDigest(file string, found shardfile.Digest, stats Stats) error {
	switch want, recorded := stats.Files[file]; {
	case !recorded || found == want:
		return nil
	case found.Size != want.Size:
		return d.damaged(file, fmt.Errorf("it has %d bytes, and its stats file says %d", found.Size, want.Size))
	default:
		return d.damaged(file, fmt.Errorf("its checksum is %s, and its stats file says %s", found.CRC32C, want.CRC32C))
	}
}

// count returns the stats that the rows give.
func (s *Stored) count() (Stats, error) {
	stats := Stats{Pass: 1, StatusDict: map[string]int{}}
	var samples sampleCounter
	for row := range s.Rows {
		o, stem, err := s.metadata(row)
		if err != nil {
			return Stats{}, err
		}
		countRow(&stats, &o)
		if s.Layout.GroupRows && o.Status == Success {
			samples.add(&stats, stem)
		}
	}
	return stats, nil
}

// checkRows reads all of the metadata, and checks that no row is lost or doubled.
func (s *Stored) checkRows() (Stats, error) {
	var last string
	for record, err := range s.Records {
		if err != nil {
			return Stats{}, err
		}
		// Our own files have their checksum; img2dataset's rows come sorted by key.
		for i := 0; s.order != nil && i < int(record.NumRows()); i++ {
			key := valueAt(record.Column(len(s.leading)-1), i).text()
			if key == last || !strings.HasPrefix(key, s.name.String()) {
				return Stats{}, s.file.explain(fmt.Errorf("the key %q is doubled, or is not of shard %s", key, s.name))
			}
			last = key
		}
	}
	if _, recorded := s.Stats.Files[s.file.name]; !recorded && s.Rows != s.Stats.Count {
		return Stats{}, s.file.explain(fmt.Errorf("it has %d rows, and its stats file says %d", s.Rows, s.Stats.Count))
	}
	return s.count()
}

func (s *Stored) checkStats(counted Stats) error {
	tally := func(s Stats) string {
		return fmt.Sprintf("%d rows with %d successes, %d failed to download and %d to resize", s.Count, s.Successes, s.FailedToDownload, s.FailedToResize)
	}
	name := statsName(s.name)
	if tally(s.Stats) != tally(counted) {
		return s.dataset.damaged(name, fmt.Errorf("it says %s, and the metadata has %s", tally(s.Stats), tally(counted)))
	}
	// img2dataset drops rare messages from its count.
	if s.Stats.FormatVersion > 0 && !maps.Equal(s.Stats.StatusDict, counted.StatusDict) {
		return s.dataset.damaged(name, errors.New("its status_dict differs from the metadata"))
	}
	return nil
}

// checkSamples checks that there is a whole sample for each successful row, and
// nothing else.
func (s *Stored) checkSamples() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.eachSample(func(int, *storedSample) error { return nil })
}

// checkPicture turns to the footer's checksums where the stats file gives none.
func (s *Stored) checkPicture(row int, key string, picture []byte) error {
	want := s.file.footer.pictureSum(row)
	if len(s.Stats.Files) > 0 || want == 0 || want == sumOf(picture) {
		return nil
	}
	return s.dataset.damaged(s.samplesName(), fmt.Errorf("the picture of %q has the wrong checksum", key))
}

// checkTotals takes the digest of the file or folder, and how many samples it holds in all.
func (s *Stored) checkTotals(digest shardfile.Digest, samples, successes int) error {
	if samples != successes {
		return s.dataset.damaged(s.samplesName(), fmt.Errorf("it has %d samples for %d successful rows", samples, successes))
	}
	return s.dataset.checkDigest(s.samplesName(), digest, s.Stats)
}

// CheckMetadata holds the Parquet file against the stats file. It reads no picture
// that lies elsewhere.
func (s *Stored) CheckMetadata() error {
	if _, recorded := s.Stats.Files[s.file.name]; recorded {
		return s.dataset.checkFile(s.ctx, metadataName(s.name), s.Stats)
	}
	counted, err := s.checkRows()
	if err != nil {
		return err
	}
	return s.checkStats(counted)
}
