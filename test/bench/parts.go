//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

const parquetRows = 3_000_000

func (b *bench) prepare() error {
	list, plan := filepath.Join(b.dir, "list.parquet"), filepath.Join(b.dir, "plan")
	if err := writeParquet(list, listShape{seed: 4}); err != nil {
		return err
	}
	runs, err := repeat(b.runs, func() (usage, error) {
		if err := os.RemoveAll(plan); err != nil {
			return usage{}, err
		}
		return measure(nil, b.program, "prepare", "--input", list, "--output", plan,
			"--url_col", "URL", "--caption_col", "TEXT", "--save_additional_columns", "similarity,hash")
	})
	if err != nil {
		return err
	}
	saved, err := os.ReadFile(filepath.Join(plan, "config.json"))
	if err != nil {
		return err
	}
	if m, err := manifest.Parse(saved, plan); err != nil || !m.Complete || m.Rows != parquetRows {
		return errors.Join(err, fmt.Errorf("the plan has %d rows", m.Rows))
	}
	b.row("`prepare`, 3M Parquet rows in one group", fmt.Sprintf("%.0fk rows/s, %.0f MiB, plan %.0f%% of the list",
		parquetRows/1000/median(runs, wallTime),
		median(runs, func(u usage) float64 { return u.peakSingle }), 100*sizeOf(plan)/sizeOf(list)), "-", "500k rows/s, 256 MiB, under 100%")
	return nil
}

func sizeOf(root string) (bytes float64) {
	_ = filepath.Walk(root, func(_ string, info fs.FileInfo, err error) error { // it was just written
		if err == nil && !info.IsDir() {
			bytes += float64(info.Size())
		}
		return err
	})
	return bytes
}

func (b *bench) status() error {
	const shards = 100_000
	dataset := filepath.Join(b.dir, "stats-only")
	stats, err := json.MarshalIndent(writer.Stats{
		Count: 10_000, Successes: 9000, FailedToDownload: 1000, StartTime: 1, EndTime: 2,
		StatusDict: map[string]int{"success": 9000, "HTTP Error 404: Not Found": 900, "timed out": 100},
	}, "", "    ")
	err = errors.Join(err, os.MkdirAll(dataset, 0o777))
	defer os.RemoveAll(dataset) //nolint:errcheck // a temporary folder
	for id := 0; id < shards && err == nil; id++ {
		err = os.WriteFile(filepath.Join(dataset, fmt.Sprintf("%05d_stats.json", id)), stats, 0o666)
	}
	if err != nil {
		return err
	}
	runs, err := repeat(b.runs, func() (usage, error) { return measure(nil, b.program, "status", dataset) })
	if err == nil {
		b.row("`status` of 100,000 shards", fmt.Sprintf("%.1f s", median(runs, wallTime)), "-", "seconds")
	}
	return err
}

// goBenchmark runs a package's benchmark and returns the median of each unit.
func (b *bench) goBenchmark(pkg, name, benchtime string, units ...string) ([]float64, error) {
	output, err := exec.Command("go", "test", "-run", "^$", "-bench", "^"+name+"$", "-benchtime", benchtime, "-count", fmt.Sprint(b.runs), pkg).CombinedOutput()
	var values []float64
	for _, unit := range units {
		found := regexp.MustCompile(`([\d.]+) `+regexp.QuoteMeta(unit)).FindAllStringSubmatch(string(output), -1)
		if err != nil || len(found) == 0 {
			return nil, errors.Join(err, fmt.Errorf("%s reported no %s:\n%s", name, unit, output))
		}
		values = append(values, median(found, func(match []string) float64 {
			n, _ := strconv.ParseFloat(match[1], 64) // the pattern holds a number
			return n
		}))
	}
	return values, nil
}

func (b *bench) resolver() error {
	cached, err := b.goBenchmark("./resolver", "BenchmarkCached", "1s", "lookups/s")
	if err != nil {
		return err
	}
	uncached, err := b.goBenchmark("./resolver", "BenchmarkUncached", "2s", "lookups/s")
	if err == nil {
		b.row("resolver, lookups/s", fmt.Sprintf("%.1fM cached, %.0fk uncached", cached[0]/1e6, uncached[0]/1e3), "-", "1M, 20k")
	}
	return err
}

func (b *bench) supervisor() error {
	v, err := b.goBenchmark("./distribute/internal/supervisor", "BenchmarkLargeJob", "1x", "ns/op", "peak-MiB", "store-ops/shard", "listings")
	if err == nil {
		b.row("600,000 shards on 1,000 simulated workers", fmt.Sprintf("%.1f s, %.0f MiB, %.0f file operations a shard, %.0f listings in all", v[0]/1e9, v[1], v[2], v[3]), "-", "seconds, 300 MiB")
	}
	return err
}
