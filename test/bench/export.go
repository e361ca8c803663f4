//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const exportRows = 60_000

// pythonCopy writes the samples of some tars into new ones. It neither decodes nor shuffles.
const pythonCopy = `
import sys, webdataset
*tars, output = sys.argv[1:]
with webdataset.ShardWriter(output + "/%05d.tar", maxcount=10000, verbose=0) as sink:
    for sample in webdataset.WebDataset(tars, shardshuffle=False):
        sink.write(sample)
`

// export copies one downloaded dataset in several ways.
func (b *bench) export() error {
	source, output := filepath.Join(b.dir, "source"), filepath.Join(b.dir, "output")
	defer os.RemoveAll(source) //nolint:errcheck // scratch
	tars, bytes, err := b.downloadSource(source)
	if err != nil {
		return err
	}
	export := []string{b.program, "export", source, "--output_folder", output}
	cp := slices.Concat([]string{"cp", "--reflink=never"}, tars, []string{output})
	cpSynced := slices.Concat([]string{"sh", "-c", `cp --reflink=never "$@" "$0" && sync "$0"/*`, output}, tars)
	python := slices.Concat([]string{toolsPython(), "-c", pythonCopy}, tars, []string{output})
	for _, c := range []struct {
		name, peer, target string
		ours, theirs       []string
		prepare            func(*os.File) error
	}{
		{"from disk to disk", "`cp` and `sync`", "0.7", export, cpSynced, evict},
		{"from the page cache", "`cp` and `sync`", "", export, cpSynced, load},
		{"from the page cache", "`cp` into it", "", export, cp, load},
		{"with `--shuffle`", "webdataset, unshuffled", "3", append(slices.Clone(export), "--shuffle"), python, evict},
	} {
		turn := func(argv []string) func() (usage, error) {
			return func() (usage, error) {
				if err := withEach(tars, c.prepare); err != nil {
					return usage{}, err
				}
				return copying(argv, output, exportRows)()
			}
		}
		runs, err := inTurns(b.runs, turn(c.ours), turn(c.theirs))
		if err != nil {
			return err
		}
		speed := func(runs []usage) float64 { return float64(bytes) / 1e6 / median(runs, wallTime) }
		b.row(fmt.Sprintf("`export` of %.1f GB, %s", float64(bytes)/1e9, c.name),
			fmt.Sprintf("%.0f MB/s, %.0f MiB, %s of its speed", speed(runs[0]), median(runs[0], peakMemory), ratio(runs[1], runs[0], wallTime)),
			fmt.Sprintf("%s: %.0f MB/s", c.peer, speed(runs[1])), c.target)
	}
	return nil
}

func withEach(paths []string, use func(*os.File) error) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(use(file), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// evict takes a file out of the page cache, and load brings it in.
func evict(file *os.File) error { return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) }

func load(file *os.File) error {
	_, err := io.Copy(io.Discard, file)
	return err
}

func (b *bench) downloadSource(source string) (tars []string, bytes int64, err error) {
	if _, err := b.serve("jpeg", jpegs); err != nil {
		return nil, 0, err
	}
	l, err := b.oneHostList(exportRows)
	if err != nil {
		return nil, 0, err
	}
	_, err = measure(b.web.env, b.ours("--url_list", l.path, "--caption_col", "caption", "--output_folder", source, "--incremental_mode", "overwrite")...)
	if err != nil {
		return nil, 0, err
	}
	tars, _ = filepath.Glob(filepath.Join(source, "*.tar")) // the pattern is sound
	for _, tar := range tars {
		info, err := os.Stat(tar)
		if err != nil {
			return nil, 0, err
		}
		bytes += info.Size()
	}
	return tars, bytes, nil
}

// copying returns a turn of a command, which fails unless it has copied every picture.
func copying(argv []string, output string, rows int) func() (usage, error) {
	return func() (usage, error) {
		if err := os.MkdirAll(output, 0o777); err != nil {
			return usage{}, err
		}
		defer os.RemoveAll(output) //nolint:errcheck // scratch
		u, err := measure(nil, argv...)
		if err != nil {
			return u, err
		}
		images, err := toJPEG.countImages(output)
		if err == nil && images != rows {
			err = fmt.Errorf("%s copied %d of %d pictures", argv[0], images, rows)
		}
		return u, err
	}
}
