//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/job/spool"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

const manyCores = 64

// A serialPart is code that only so many goroutines of a worker can be in at once.
type serialPart struct {
	name      string
	functions string // a pattern for those that it is made of, with all that they call
	lanes     int
}

func serialParts() []serialPart {
	return []serialPart{
		{"the fetcher's lock", `policy\.\(\*Policy\)|fetch\.\(\*Client\)\.(decide|ended|routed|withdraw|enter|groupOf)$`, 1},
		{"the goroutine that feeds rows", `worker\.\(\*pipeline\)\.work$`, 1},
		{"one shard's spool, with its files' locks in the kernel", `spool\.\(\*lane\)\.(append|writeSlots)$`, spool.Lanes(manyCores, 10_000)},
		{"the semaphores, together", `semaphore\.\(\*Weighted\)`, 1},
		{"the locks of all contexts, together", `context\.(removeChild|\(\*cancelCtx\)\.propagateCancel)$`, 1},
		{"the caches of TLS, together", `lruSessionCache|/recent\.`, 1},
		{"DNS: its reader, its queue and its locks, together", `resolver\.\(\*(socket|upstream)\)|attachShared$|\(\*exchange\)\.turn$`, 1},
		{"Go's network poller", `runtime\.netpoll$`, 1},
		{"the committers", `worker\.\(\*pipeline\)\.commitShards$`, manyCores / 4},
	}
}

// cores runs the crawl in this process, as on a machine of many cores, and takes from
// its CPU profile the rate at which each serial part would never rest. The threads take turns
// on the real cores, so the mutex and block profiles show where they meet, not how long they would wait.
func (b *bench) cores() error {
	if _, err := b.serve("jpeg", jpegs); err != nil {
		return err
	}
	l, err := b.crawlList(b.crawlRows)
	if err != nil {
		return err
	}
	plan, output := filepath.Join(b.dir, "plan"), filepath.Join(b.dir, "output")
	if err := errors.Join(os.RemoveAll(plan), os.RemoveAll(output)); err != nil {
		return err
	}
	defer os.RemoveAll(output) //nolint:errcheck // the next run removes it too
	_, err = measure(nil, b.program, "prepare", "--input", l.path, "--output", plan, "--caption_col", "caption",
		"--output_format", "webdataset", "--allow_addresses", "127.0.0.0/8", "--thread_count", "512")
	if err != nil {
		return err
	}
	if err := b.profileWorker(worker.Options{Plan: plan, Dataset: output}, l); err != nil {
		return err
	}
	for _, part := range serialParts() {
		seconds, err := cpuIn(b.profilePath("cpu"), part.functions)
		if err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
		perRow := seconds / float64(l.rows)
		b.row(fmt.Sprintf("%d cores: %s", manyCores, part.name),
			fmt.Sprintf("%.1f µs a row, full at %.0fk rows/s", 1e6*perRow, float64(part.lanes)/perRow/1000), "-", "50k")
	}
	reached, err := b.goBenchmark("./worker/fetch", "BenchmarkSaturation", "300000x", "rows/s")
	if err == nil {
		b.row(fmt.Sprintf("%d cores: the fetcher without sockets", manyCores), fmt.Sprintf("reaches %.0fk rows/s", reached[0]/1000), "-", "50k")
	}
	return err
}

func (b *bench) profilePath(kind string) string { return filepath.Join(b.dir, kind+".pprof") }

// profileWorker leaves the CPU, mutex, block and allocs profiles in the work folder.
func (b *bench) profileWorker(opts worker.Options, l list) error {
	for _, variable := range b.web.env {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(manyCores))
	// Recording a wait takes time under its lock, so only a few are.
	defer runtime.SetMutexProfileFraction(runtime.SetMutexProfileFraction(100))
	runtime.SetBlockProfileRate(100_000_000)
	defer runtime.SetBlockProfileRate(0)

	var cpu bytes.Buffer
	if err := pprof.StartCPUProfile(&cpu); err != nil {
		return err
	}
	progress, err := worker.Run(context.Background(), opts)
	pprof.StopCPUProfile()
	if err == nil && progress.Successes != int64(l.live) {
		err = fmt.Errorf("saved %d of %d live images", progress.Successes, l.live)
	}
	err = errors.Join(err, os.WriteFile(b.profilePath("cpu"), cpu.Bytes(), 0o666))
	for _, kind := range []string{"mutex", "block", "allocs"} {
		var profile bytes.Buffer
		err = errors.Join(err, pprof.Lookup(kind).WriteTo(&profile, 0), os.WriteFile(b.profilePath(kind), profile.Bytes(), 0o666))
	}
	return err
}

// cpuIn returns the seconds of the samples that have one of some functions on their stack.
func cpuIn(profile, functions string) (float64, error) {
	output, err := exec.Command("go", "tool", "pprof", "-top", "-unit=ms", "-nodefraction=0", "-nodecount=0", "-focus", functions, profile).CombinedOutput()
	found := regexp.MustCompile(`accounting for ([\d.]+)ms`).FindSubmatch(output)
	if err != nil || found == nil {
		return 0, errors.Join(err, fmt.Errorf("no sample is in %s, so the crawl is too short or the code has moved:\n%s", functions, output))
	}
	milliseconds, err := strconv.ParseFloat(string(found[1]), 64)
	return milliseconds / 1000, err
}
