package estimate

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A run is what downloading a sample has shown.
type run struct {
	worker.Progress
	draws []measured    // one for each of the sample's
	cpu   time.Duration // that the rows took
}

// download works in a temporary folder.
func download(ctx context.Context, sample prepare.Sample, folder string, opts distribute.Options) (r run, err error) {
	config := sample.Config
	config.OutputFolder = filepath.Join(folder, "dataset")
	config.IncrementalMode = "incremental"
	config.Distributor = "local"
	config.LocalWorkers = 1
	config.SpoolDir = ""
	config.PutOffAfter = 0
	if shardfile.FormatOf(config.OutputFormat).StatsOnly { // which would not tell the rows' hosts
		config.OutputFormat = shardfile.UsualFormat.Name
	}
	before := cpuTime()
	r.Progress, err = distribute.Download(ctx, config, opts)
	if err != nil {
		return r, err
	}
	r.cpu = cpuTime() - before
	idle, err := idleCPU(ctx, config, r.Shards, folder, opts.Binary)
	if err != nil {
		return r, err
	}
	r.cpu = max(r.cpu-idle, r.cpu/10) // both are noisy
	r.draws, err = measureDraws(ctx, sample.Draws, config)
	return r, err
}

// idleCPU is what a run of so many shards takes with nothing to fetch. That is a
// good part of a sample's run, and next to none of a real one.
func idleCPU(ctx context.Context, config prepare.Config, shards int, folder, binary string) (time.Duration, error) {
	list := filepath.Join(folder, "idle.jsonl")
	if err := os.WriteFile(list, []byte(strings.Repeat(`{"url": "http://"}`+"\n", shards)), 0o600); err != nil {
		return 0, err
	}
	config.ListOptions = prepare.DefaultConfig().ListOptions
	config.URLList = []string{list}
	config.VerifyHash = nil
	if config.LabelCol != "" {
		config.LabelCol = "url" // the one column of this list
	}
	config.AllowLocalFiles = false
	config.NumberSamplePerShard = 1
	config.OutputFolder = filepath.Join(folder, "idle")
	before := cpuTime()
	_, err := distribute.Download(ctx, config, distribute.Options{Binary: binary})
	return cpuTime() - before, err
}

// cpuTime is that of this process, and of its children that have ended.
func cpuTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // it fails only on wrong arguments
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

func measureDraws(ctx context.Context, draws []prepare.Draw, config prepare.Config) ([]measured, error) {
	dataset, err := writer.Open(ctx, config.OutputFolder, "")
	if err != nil {
		return nil, err
	}
	all := make([]measured, len(draws))
	name := writer.ShardName{Digits: config.OOMShardCount}
	for i, draw := range draws {
		if draw.Rows == 0 {
			continue
		}
		all[i], err = measure(ctx, dataset, name)
		if err != nil {
			return nil, err
		}
		name.ID++
	}
	return all, nil
}
