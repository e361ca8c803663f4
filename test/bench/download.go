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

	"github.com/img2dataset-go/img2dataset-go/internal/testkit/photos"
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

// A run is one download, with the floor as measured around it.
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

// series runs a tool several times. If jpegs are given, it takes their floor
// before and after each run, as a shared machine's speed drifts.
func (b *bench) series(t tool, l list, times int, jpegs [][]byte) ([]run, error) {
	// Two rows a core make img2dataset start all of its processes.
	short, err := b.oneHostList(2 * runtime.GOMAXPROCS(0))
	if err != nil {
		return nil, err
	}
	startUp, err := b.download(t, short)
	if err != nil {
		return nil, err
	}
	floor := func() float64 {
		if jpegs == nil || err != nil {
			return 0
		}
		d, floorErr := photos.Floor(jpegs)
		err = floorErr
		return 1000 * d.Seconds()
	}
	return repeat(times, func() (run, error) {
		before := floor()
		r, runErr := b.download(t, l)
		r.floor = (before + floor()) / 2
		r.perImage = 1000 * (r.cpu - startUp.cpu) / float64(r.images-startUp.images)
		return r, errors.Join(runErr, err)
	})
}

// compare runs ours, and the peer at each of some settings.
func (b *bench) compare(l list, jpegs [][]byte, settings ...tool) (ours []run, theirs [][]run, err error) {
	ours, err = b.series(b.ours(), l, b.runs, jpegs)
	if err != nil {
		return nil, nil, err
	}
	for _, r := range ours {
		if r.images != l.live {
			return nil, nil, fmt.Errorf("img2dataset-go saved %d of %d live images", r.images, l.live)
		}
	}
	for i := 0; i < len(settings) && b.peer != ""; i++ {
		runs, err := b.series(settings[i], l, b.peerRuns, jpegs)
		if err != nil {
			return nil, nil, err
		}
		fmt.Fprintf(os.Stderr, "%s: %d of %d images, %.2f ms each, %.0f s\n", settings[i], runs[0].images, l.live, runs[0].perImage, runs[0].wall)
		if runs[0].images >= l.live*9/10 { // or else it did not do the work
			theirs = append(theirs, runs)
		}
	}
	return ours, theirs, nil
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
	delay := func(t tool, l list, times int) (string, error) {
		delays, err := repeat(times, func() (float64, error) {
			b.web.asked.Store(nil)
			r, err := b.download(t, l)
			if err != nil {
				return 0, err
			}
			return b.web.asked.Load().Sub(r.began).Seconds(), nil
		})
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("%.0f ms", 1000*median(delays, func(d float64) float64 { return d })), nil
	}
	ours, err := delay(b.ours("--disable_all_reencoding"), l, b.runs)
	theirs := "-"
	if err == nil && b.peer != "" {
		theirs, err = delay(append(b.theirs(l.rows, 1, 8), "--disable_all_reencoding", "True"), l, b.peerRuns)
	}
	b.row("start to first request", ours, theirs, "100 ms")
	return err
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
