//go:build linux

package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"image"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/test/kit/photos"
)

// A tool is a command with its settings, to which the list and the output are added.
type tool []string

func (b *bench) ours(more ...string) tool {
	return append(tool{b.program, "download", "--allow_addresses", "127.0.0.0/8"}, more...)
}

// theirs gives each of img2dataset's processes two shards, to keep all busy.
func (b *bench) theirs(rows, processes, threads int) tool {
	return append(strings.Fields(b.peer), "--processes_count", fmt.Sprint(processes), "--thread_count", fmt.Sprint(threads),
		"--number_sample_per_shard", fmt.Sprint((rows+2*processes-1)/(2*processes)))
}

// A run is one download, with the floor as measured right after it.
type run struct {
	usage
	images   int
	perImage float64 // ms of CPU, net of start-up
	floor    float64 // ms
}

func (b *bench) download(t tool, l list) (run, error) {
	output := filepath.Join(b.dir, "output")
	if err := os.RemoveAll(output); err != nil {
		return run{}, err
	}
	defer os.RemoveAll(output) //nolint:errcheck // the next run removes it too
	u, err := measure(b.web.env, b.command(t, l, output)...)
	if err != nil {
		return run{}, err
	}
	images, err := b.recipe.countImages(output)
	return run{usage: u, images: images}, err
}

func (b *bench) command(t tool, l list, output string) []string {
	return slices.Concat(t, []string{
		"--url_list", l.path, "--input_format", filepath.Ext(l.path)[1:], "--caption_col", "caption",
		"--output_folder", output, "--output_format", "webdataset",
	}, strings.Fields(b.recipe.options))
}

// countImages counts the members of the tars that have the recipe's format and size.
func (r recipe) countImages(dataset string) (n int, err error) {
	paths, err := filepath.Glob(filepath.Join(dataset, "*.tar"))
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return 0, err
		}
		for members := tar.NewReader(file); err == nil; {
			var member *tar.Header
			member, err = members.Next()
			if err == nil && strings.HasSuffix(member.Name, "."+r.extension) {
				if size, _, err := image.DecodeConfig(members); err == nil && r.fits(size.Width, size.Height) {
					n++
				}
			}
		}
		if closeErr := file.Close(); !errors.Is(err, io.EOF) || closeErr != nil {
			return 0, fmt.Errorf("%s: %w", path, errors.Join(err, closeErr))
		}
	}
	return n, err
}

// netOfStartUp returns a turn of a tool: a run of a few rows, and one of the list. If jpegs
// are given, it takes their floor too.
func (b *bench) netOfStartUp(t tool, l, few list, jpegs [][]byte) func() (run, error) {
	return func() (run, error) {
		idle, err := b.download(t, few)
		if err != nil {
			return run{}, err
		}
		r, err := b.download(t, l)
		if err != nil {
			return run{}, err
		}
		r.perImage = 1000 * (r.cpu - idle.cpu) / float64(r.images-idle.images)
		fmt.Fprintf(os.Stderr, "  %s: %d of %d images, %.2f ms each, %.0f s\n", filepath.Base(t[0]), r.images, l.live, r.perImage, r.wall)
		if jpegs == nil {
			return r, nil
		}
		floor, err := photos.Floor(jpegs)
		r.floor = 1000 * floor.Seconds()
		return r, err
	}
}

// compare runs ours, and the peer at each of some settings, in turns.
func (b *bench) compare(l list, jpegs [][]byte, settings ...tool) (ours []run, theirs [][]run, err error) {
	// Two rows a core make img2dataset start all of its processes.
	few, err := b.oneHostList(2 * runtime.GOMAXPROCS(0))
	if err != nil {
		return nil, nil, err
	}
	var turns []func() (run, error)
	for _, t := range b.tools(b.ours(), settings...) {
		// A first start reads libraries from the disk, and compiles Python.
		if _, err := b.download(t, few); err != nil {
			return nil, nil, err
		}
		turns = append(turns, b.netOfStartUp(t, l, few, jpegs))
	}
	runs, err := inTurns(b.runs, turns...)
	if err != nil {
		return nil, nil, err
	}
	for _, r := range runs[0] {
		if r.images != l.live {
			return nil, nil, fmt.Errorf("img2dataset-go saved %d of %d live images", r.images, l.live)
		}
	}
	leftWorkUndone := func(runs []run) bool { return runs[0].images < l.live*9/10 }
	return runs[0], slices.DeleteFunc(runs[1:], leftWorkUndone), nil
}

// tools leaves the peer out if there is none.
func (b *bench) tools(ours tool, theirs ...tool) []tool {
	if b.peer == "" {
		return []tool{ours}
	}
	return append([]tool{ours}, theirs...)
}

// best describes the setting that gives the least of something.
func best(settings [][]run, value func(run) float64, describe func([]run) string) string {
	if len(settings) == 0 {
		return "-"
	}
	return describe(slices.MinFunc(settings, func(a, b []run) int { return int(1e6 * (median(a, value) - median(b, value))) }))
}

func cpuPerImage(r run) float64 { return r.perImage }

func describeCPU(runs []run) string {
	text := fmt.Sprintf("%.2f ms", median(runs, cpuPerImage))
	if runs[0].floor > 0 {
		text += fmt.Sprintf(", %.2f x floor", median(runs, func(r run) float64 { return r.perImage / r.floor }))
	}
	return text
}

func (b *bench) start() error {
	if _, err := b.serve("jpeg", jpegs); err != nil {
		return err
	}
	l, err := b.oneHostList(10_000)
	if err != nil {
		return err
	}
	var turns []func() (float64, error)
	for _, t := range b.tools(b.ours(), b.theirs(l.rows, 1, 8)) {
		turns = append(turns, func() (float64, error) {
			b.web.asked.Store(nil)
			r, err := b.download(slices.Concat(t, tool{"--disable_all_reencoding", "True"}), l)
			if err != nil {
				return 0, err
			}
			return b.web.asked.Load().Sub(r.began).Seconds(), nil
		})
	}
	delays, err := inTurns(b.runs, turns...)
	if err != nil {
		return err
	}
	cells := []string{"-", "-"}
	for i, seconds := range delays {
		cells[i] = fmt.Sprintf("%.0f ms (%.0f to %.0f)", 1000*middle(seconds), 1000*slices.Min(seconds), 1000*slices.Max(seconds))
	}
	b.row("start to first request", cells[0], cells[1], "100 ms")
	return nil
}

// memory holds a base run against ten times the rows, and ten times the shard size.
func (b *bench) memory() error {
	if _, err := b.serve("jpeg", jpegs); err != nil {
		return err
	}
	var peaks []float64
	for _, size := range [][2]int{{10_000, 5000}, {100_000, 5000}, {100_000, 50_000}} {
		l, err := b.oneHostList(size[0])
		if err != nil {
			return err
		}
		r, err := b.download(b.ours("--number_sample_per_shard", fmt.Sprint(size[1])), l)
		if err == nil && r.images != l.live {
			err = fmt.Errorf("saved %d of %d images", r.images, l.live)
		}
		if err != nil {
			return err
		}
		peaks = append(peaks, r.peak)
	}
	b.row("peak memory: 10,000 rows in shards of 5,000; 10 x the rows; 10 x both",
		fmt.Sprintf("%.0f; %.0f (%+.0f%%); %.0f (%+.0f%%) MiB", peaks[0], peaks[1], 100*(peaks[1]/peaks[0]-1), peaks[2], 100*(peaks[2]/peaks[0]-1)), "-", "within 20%")
	return nil
}
