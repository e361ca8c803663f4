package estimate

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/cmd/img2dataset-go/internal/report"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// measured is what one draw came to.
type measured struct {
	rows, images, downloaded float64
	// A real shard is far longer than a draw, so what a shard takes whatever its
	// length is kept apart from what its rows take.
	rowBytes, rowFiles     float64
	shardBytes, shardFiles float64
	hosts                  map[string]hostCount
}

type hostCount struct{ rows, images, refusals int }

func measure(ctx context.Context, dataset *writer.Dataset, name writer.ShardName) (measured, error) {
	stored, err := dataset.Read(ctx, name, false)
	if err != nil {
		return measured{}, err
	}
	defer stored.Close() //nolint:errcheck // only read
	stats := stored.Stats
	m := measured{rows: float64(stats.Count), images: float64(stats.Successes), downloaded: float64(stats.Bytes)}
	m.shardFiles = float64(len(stats.Files) + 1) // the stats file
	for file, digest := range stats.Files {
		if file == shardfile.FormatOf(stats.Layout.Format).ClassFolder { // which all shards share
			m.shardFiles--
			m.rowFiles += m.images
			m.rowBytes += float64(digest.Size)
			continue
		}
		if err := m.addFile(filepath.Join(dataset.Location(), file), digest.Size); err != nil {
			return m, err
		}
	}
	m.hosts, err = countHosts(stored)
	return m, err
}

func (m *measured) addFile(path string, size int64) error {
	if filepath.Ext(path) == "" { // a folder of the files format
		members, err := os.ReadDir(path)
		members = slices.DeleteFunc(members, func(member fs.DirEntry) bool { return "/"+member.Name() == shardfile.CaptionsSuffix }) // which is the shard's
		m.rowFiles += float64(len(members))
		m.rowBytes += float64(size)
		if size == 0 { // there may be none, without pictures
			return nil
		}
		return err
	}
	ending, err := endingSize(path, size)
	m.shardBytes += float64(ending)
	m.rowBytes += float64(size - ending)
	return err
}

// endingSize measures the footer of a Parquet file, or the padding of a tar.
func endingSize(path string, size int64) (int64, error) {
	const tarBlock, longestPadding = 512, 12 << 10
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close() //nolint:errcheck // only read
	end, err := io.ReadAll(io.NewSectionReader(file, max(0, size-longestPadding), longestPadding))
	switch {
	case err != nil:
		return 0, err
	case filepath.Ext(path) == ".parquet" && len(end) >= 8:
		return int64(binary.LittleEndian.Uint32(end[len(end)-8:])), nil
	case filepath.Ext(path) == ".tar":
		zeros := len(end) - len(bytes.TrimRight(end, "\x00"))
		return int64(zeros - zeros%tarBlock), nil
	}
	return 0, nil
}

func countHosts(stored *writer.Stored) (map[string]hostCount, error) {
	hosts, rows := map[string]hostCount{}, report.NewRows(stored)
	for _, err := range rows.Rows() {
		if err != nil {
			return nil, err
		}
		host := rows.Host()
		count := hosts[host]
		count.rows++
		if rows.Outcome.Status == writer.Success {
			count.images++
		} else if row.Explain(rows.Outcome.Error).Kind == row.Refused {
			count.refusals++
		}
		hosts[host] = count
	}
	return hosts, nil
}
