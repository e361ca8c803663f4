//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/testkit/testenv"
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

// export copies one downloaded dataset in several ways. They take turns, so that
// a machine's drift falls on all alike.
func (b *bench) export() error {
	source, output := filepath.Join(b.dir, "source"), filepath.Join(b.dir, "output")
	defer os.RemoveAll(source) //nolint:errcheck // scratch
	tars, bytes, err := b.downloadSource(source)
	if err != nil {
		return err
	}
	export := []string{b.program, "export", source, "--output_folder", output}
	ways := [][]string{
		export,
		append(slices.Clone(export), "--shuffle"),
		slices.Concat([]string{"cp", "--reflink=never"}, tars, []string{output}),
		slices.Concat([]string{"sh", "-c", `cp --reflink=never "$@" "$0" && sync "$0"/*`, output}, tars),
		slices.Concat([]string{filepath.Join(testenv.ToolsDir(), "bin", "python"), "-c", pythonCopy}, tars, []string{output}),
	}
	runs := make([][]usage, len(ways))
	for range max(b.runs, 1) {
		for i, argv := range ways {
			u, err := measureCopy(argv, output, exportRows)
			if err != nil {
				return err
			}
			runs[i] = append(runs[i], u)
		}
	}
	wall := func(way int) float64 { return median(runs[way], func(u usage) float64 { return u.wall }) }
	speed := func(way int) string { return fmt.Sprintf("%.0f MB/s", float64(bytes)/1e6/wall(way)) }
	peak := func(way int) float64 { return median(runs[way], func(u usage) float64 { return u.peak }) }
	const inOrder, shuffled, cp, cpSynced, python = 0, 1, 2, 3, 4
	b.row(fmt.Sprintf("`export` of %.1f GB", float64(bytes)/1e9),
		fmt.Sprintf("%s, %.0f MiB: %.2f x `cp`, %.2f x with `sync`", speed(inOrder), peak(inOrder), wall(cp)/wall(inOrder), wall(cpSynced)/wall(inOrder)),
		fmt.Sprintf("`cp`: %s, and %s with `sync`", speed(cp), speed(cpSynced)), "0.5 x `cp`")
	b.row("`export --shuffle`", fmt.Sprintf("%s, %.0f MiB: %.1f x Python", speed(shuffled), peak(shuffled), wall(python)/wall(shuffled)),
		"webdataset, unshuffled: "+speed(python), "3 x Python")
	return nil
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

// measureCopy fails unless the command has copied every picture.
func measureCopy(argv []string, output string, rows int) (usage, error) {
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
