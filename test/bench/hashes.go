//go:build linux

package main

import (
	"fmt"
	"strings"
)

func (b *bench) hashes() error {
	added, err := b.goBenchmark("./worker/internal/stage", "BenchmarkLooks", "20x", "%phash", "%pdq", "%sharpness", "%contrast", "%colorfulness")
	if err != nil {
		return err
	}
	b.row("CPU added to the work on a picture", fmt.Sprintf("`phash` %.1f%%, `pdq` %.0f%%", added[0], added[1]), "-", "`phash` 10%")
	b.row("and by each measure", fmt.Sprintf("`sharpness` %.1f%%, `contrast` %.1f%%, `colorfulness` %.1f%%", added[2], added[3], added[4]), "-", "5%")
	listed, err := b.goBenchmark("./worker/internal/hashlist", "BenchmarkMillionPDQ", "1s", "ns/op")
	if err == nil {
		b.row("a look into a list of 1M PDQ hashes", fmt.Sprintf("%.0f µs", listed[0]/1e3), "-", "")
	}
	return err
}

func (b *bench) similar() error {
	for _, size := range []string{"1M", "10M", "30M", "10M_with_one_crowd"} {
		found, err := b.goBenchmark("./internal/similar", "BenchmarkSearch$/^"+size, "1x", "cpu-s", "ns/op", "peak-MiB")
		if err != nil {
			return err
		}
		b.row("search for near hashes, "+strings.ReplaceAll(size, "_", " "), fmt.Sprintf("%.1f s of CPU, %.1f s, %.0f MiB", found[0], found[1]/1e9, found[2]), "-", "1 GiB")
	}
	return nil
}
