//go:build linux

package main

import "fmt"

func (b *bench) hashes() error {
	added, err := b.goBenchmark("./worker/internal/stage", "BenchmarkLooks", "20x", "%phash", "%pdq", "%sharpness", "%contrast", "%colorfulness")
	if err != nil {
		return err
	}
	b.row("CPU added to the work on a picture", fmt.Sprintf("`phash` %.1f%%, `pdq` %.0f%%", added[0], added[1]), "-", "`phash` 10%")
	b.row("and by each measure", fmt.Sprintf("`sharpness` %.1f%%, `contrast` %.1f%%, `colorfulness` %.1f%%", added[2], added[3], added[4]), "-", "5%")
	listed, err := b.goBenchmark("./internal/hashlist", "BenchmarkMillionPDQ", "1s", "ns/op")
	if err == nil {
		b.row("a look into a list of 1M PDQ hashes", fmt.Sprintf("%.0f µs", listed[0]/1e3), "-", "")
	}
	return err
}

func (b *bench) similar() error {
	found, err := b.goBenchmark("./internal/similar", "BenchmarkTenMillion", "1x", "ns/op", "peak-MiB")
	if err != nil {
		return err
	}
	b.row("similar pictures among 10M hashes", fmt.Sprintf("%.0f s, %.0f MiB", found[0]/1e9, found[1]), "-", "300 s, 1 GiB")
	lookUp, err := b.goBenchmark("./internal/similar", "BenchmarkFullIndex", "1s", "ns/op")
	if err == nil {
		b.row("a look into its full index", fmt.Sprintf("%.1f µs", lookUp[0]/1e3), "-", "")
	}
	return err
}
