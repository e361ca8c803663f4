package writer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

const (
	// formatVersion is that of stats files and journals.
	formatVersion = 1
	// groupedVersion is that of the stats of grouped rows, which earlier builds must refuse.
	groupedVersion = 2
)

// Stats is a shard's stats file, as docs/formats.md describes it.
type Stats = shardfile.Stats

func countRow(s *Stats, o *Outcome) {
	s.Count++
	switch o.Status {
	case Success:
		s.Successes++
		s.StatusDict[Success.String()]++
		return
	case FailedToDownload:
		s.FailedToDownload++
	case FailedToResize:
		s.FailedToResize++
	}
	s.StatusDict[o.Error]++
}

func setTimes(s *Stats, start, end time.Time) {
	if start.IsZero() {
		start = end
	}
	s.StartTime, s.EndTime = float64(start.UnixMicro())/1e6, float64(end.UnixMicro())/1e6
	s.Duration = end.Sub(start).Seconds()
}

// Stats reads a shard's stats file. The error matches fs.ErrNotExist if the
// shard is not done.
func (d *Dataset) Stats(ctx context.Context, id, shardDigits int) (Stats, error) {
	file, err := d.readStats(ctx, ShardName{ID: id, Digits: shardDigits})
	if err != nil {
		return Stats{}, err
	}
	return file.Stats, nil
}

// A statsFile is Stats with the keys that only a check or a repair needs.
type statsFile struct {
	Stats
	// Removed has, for each cause of a removal, a number in hex with a bit for each
	// row. It keeps those rows out when the Parquet file is lost.
	Removed map[string]string `json:"removed_rows,omitempty"`
	// Checksum comes last. It is textSum and then statsSum, and either may match.
	Checksum string `json:"crc32c,omitempty"`

	text []byte // as it was read
}

// textSum is taken over the bytes before the checksum. It spares most reads statsSum,
// which takes more than twice as long as parsing the file.
func textSum(data []byte) string {
	return hexSum(data[:max(bytes.LastIndex(data, []byte(`"crc32c"`)), 0)])
}

// statsSum is taken over all other keys in a canonical form, so that a file may be reformatted.
func statsSum(data []byte) (string, error) {
	var keys map[string]any
	if err := json.Unmarshal(data, &keys); err != nil {
		return "", err
	}
	delete(keys, "crc32c")
	canonical, err := json.Marshal(keys)
	return hexSum(canonical), err
}

func encodeStats(stats Stats, removed map[string]*big.Int) ([]byte, error) {
	file := statsFile{Stats: stats, Removed: map[string]string{}, Checksum: "to come"}
	for cause, rows := range removed {
		file.Removed[cause] = rows.Text(16)
	}
	data, err := json.MarshalIndent(file, "", "    ")
	if err != nil {
		return nil, err
	}
	sum, err := statsSum(data)
	if err != nil {
		return nil, err
	}
	file.Checksum = textSum(data) + sum
	return json.MarshalIndent(file, "", "    ")
}

// readStats returns, with ErrDamaged, as much as it could parse.
func (d *Dataset) readStats(ctx context.Context, shard ShardName) (statsFile, error) {
	name := statsName(shard)
	data, err := d.readFile(ctx, name, maxJSONBytes)
	if err != nil {
		return statsFile{}, err
	}
	file := statsFile{Stats: Stats{Count: -1}, text: data}
	err = json.Unmarshal(data, &file)
	if file.Checksum != "" && !strings.HasPrefix(file.Checksum, textSum(data)) {
		if sum, _ := statsSum(data); !strings.HasSuffix(file.Checksum, sum) {
			return file, d.damaged(name, errors.New("its checksum does not match its content"))
		}
	}
	if file.FormatVersion > groupedVersion {
		return statsFile{}, tooNew(d.store.Location(name), file.FormatVersion, groupedVersion)
	}
	if err == nil && file.FormatVersion > 0 {
		err = checkLayout(file.Layout)
	}
	isComplete := file.Count >= 0 && file.StatusDict != nil
	if err == nil && !isComplete {
		err = errors.New("it has no count or no status_dict")
	}
	if err != nil {
		return file, d.damaged(name, err)
	}
	file.Pass = max(file.Pass, 1)
	return file, nil
}

func tooNew(location string, version, known int) error {
	return fmt.Errorf("%s has format version %d and this build knows only %d; use a newer img2dataset-go", location, version, known)
}

// donePass returns the pass of a shard's stats file: 0 if there is none, and 1
// if it is damaged, since the shard is then done all the same.
func (d *Dataset) donePass(ctx context.Context, name ShardName) (int, error) {
	stats, err := d.Stats(ctx, name.ID, name.Digits)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, nil
	case errors.Is(err, ErrDamaged):
		return 1, nil
	}
	return stats.Pass, err
}

// parallelReads hides the round trips of a file server or an object store, and
// stays well inside a limit of 256 descriptors.
const parallelReads = 64

// AllStats calls each for every done shard, one call at a time and in any
// order. A stats file that cannot be read is passed on as an error.
func (d *Dataset) AllStats(ctx context.Context, each func(ShardName, Stats, error)) error {
	var (
		readers errgroup.Group
		serial  sync.Mutex
	)
	readers.SetLimit(parallelReads)
	for name, err := range d.Done(ctx) {
		if err != nil {
			return errors.Join(err, readers.Wait())
		}
		readers.Go(func() error {
			stats, err := d.Stats(ctx, name.ID, name.Digits)
			if ctx.Err() != nil || errors.Is(err, fs.ErrNotExist) {
				return ctx.Err()
			}
			serial.Lock()
			defer serial.Unlock()
			each(name, stats, err)
			return nil
		})
	}
	return readers.Wait()
}
