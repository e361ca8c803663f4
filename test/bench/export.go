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

// export copies one downloaded dataset in several ways.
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
	var turns []func() (usage, error)
	for _, argv := range ways {
		turns = append(turns, copying(argv, output, exportRows))
	}
	runs, err := inTurns(b.runs, turns...)
	if err != nil {
		return err
	}
	inOrder, shuffled, cp, cpSynced, python := runs[0], runs[1], runs[2], runs[3], runs[4]
	describe := func(runs []usage) string {
		return fmt.Sprintf("%.0f MB/s, %.0f MiB", float64(bytes)/1e6/median(runs, wallTime), median(runs, peakMemory))
	}
	beside := func(name string, theirs, ours []usage) string {
		return fmt.Sprintf("%s: %s; our speed over that is %s", name, describe(theirs), ratio(theirs, ours, wallTime))
	}
	b.row(fmt.Sprintf("`export` of %.1f GB", float64(bytes)/1e9), describe(inOrder), beside("`cp` and `sync`", cpSynced, inOrder), "0.7")
	b.row("", "", beside("`cp` into the page cache", cp, inOrder), "")
	b.row("`export --shuffle`", describe(shuffled), beside("webdataset, unshuffled", python, shuffled), "3")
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
