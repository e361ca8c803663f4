// Package worker does a pass's work on shards: it turns those of a plan into shards of a
// dataset, and rewrites or reads those that are done.
//
// One worker uses every core it is given. Rows are fetched thousands at a time,
// across shard borders; pictures are processed one per core; each finished row
// goes to its shard's spool at once; and a shard whose rows are all there is
// committed in row order.
package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/system/process"
	"github.com/img2dataset-go/img2dataset-go/internal/table/sidefile"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/stage"
)

// Options says which shards a worker takes. How it fetches and processes them
// is saved in the plan.
type Options struct {
	// Plan is the plan's folder, or its s3:// or gs:// URL.
	Plan string
	// Dataset is where shards go; empty means the plan's OutputFolder.
	Dataset string
	// S3Endpoint is needed to reach a plan in an S3-compatible store.
	S3Endpoint string
	// Override may change the saved options, except those that shape the data.
	Override func(*prepare.Config) error

	// Range picks shards, as in "0-9,20" or "50-". Rank and WorldSize pick those
	// whose id leaves Rank when divided by WorldSize. With neither, the worker
	// takes any shard that nobody has claimed.
	Range           string
	Rank, WorldSize int

	// Assignment is set by a supervisor.
	Assignment

	// Notify, if set, receives rare one-line notices, from any goroutine.
	Notify func(message string)
	// Progress, if set, is called a few times a second.
	Progress func(Progress)
}

func (o Options) notify(message string) {
	if o.Notify != nil {
		o.Notify(message)
	}
}

// An Assignment is a worker's place in a supervised job.
type Assignment struct {
	Launch  string // the supervisor's list of shards to do
	Name    string // what the launcher calls this worker
	Workers int    // how many it starts; unless Cluster, they divide the machine
	Cluster bool   // each has a machine or an allocation of its own
	Pass    string // the id of a pass over done shards, to work on in place of a plan
	Scratch string // a folder that stands in for the dataset's _job, where that must not be written
}

// Progress is how far a run has come.
type Progress struct {
	// Rows and Successes count every finished row, those of earlier runs too.
	Rows, Successes int64
	// Total is the number of rows to finish, an estimate unless TotalExact, and
	// 0 if unknown.
	Total      int64
	TotalExact bool
	// NewRows, NewSuccesses and Bytes count this run's downloads.
	NewRows, NewSuccesses, Bytes int64
	// Shards counts the done shards, and Causes their failed rows by message.
	Shards int
	Causes map[string]int64
	// DiskBytes is the size of the done shards, but for any that img2dataset made.
	DiskBytes int64
	// EmptyCaptions counts their samples whose caption is null, empty or only white space.
	EmptyCaptions int64
	// CountsShards says that the rows and their total are shards, as nothing is fetched.
	CountsShards bool
	// Workers counts the running workers.
	Workers int
	// WaitingFor names what limits the speed, such as "CPU" or "DNS", if known.
	WaitingFor string
	// WaitingDetail then names the host, or the part of our side, and the reason, if there is one.
	WaitingDetail string
	// SlowHosts is set in the last pass: the shards are usable, and Causes counts the rows that are still put off.
	SlowHosts job.SlowHosts
	// Speeds has a cluster job's speed at each number of workers that it kept for a while.
	Speeds []job.Speed
}

// Run works until none of its shards is left. Failed rows are no error. With no supervisor
// it then fetches the rows that were put off for slow hosts, or leaves them to the worker that ends last.
//
// If ctx ends, or there is trouble on our side, it saves the finished rows,
// leaves their shards unfinished and returns the cause within a few seconds.
// Running it again goes on from there. The Progress covers the shards that this
// worker took.
//
// A picture that passes PictureTimeout fails its row and ends the run in the same
// way. Its goroutine cannot be stopped, and stays behind.
func Run(ctx context.Context, opts Options) (Progress, error) {
	return run(ctx, opts, stage.All())
}

func run(ctx context.Context, opts Options, stages []stage.Maker) (Progress, error) {
	shards := shardset.From(0)
	if opts.Range != "" {
		var err error
		shards, err = shardset.Parse(opts.Range)
		if err != nil {
			return Progress{}, fmt.Errorf("--range: %w", err)
		}
	}
	if opts.Rank < 0 || opts.Rank >= max(opts.WorldSize, 1) {
		return Progress{}, fmt.Errorf("--rank %d does not fit --world_size %d; ranks count from 0", opts.Rank, opts.WorldSize)
	}
	open := openPlan
	if opts.Pass != "" {
		open = openPass
	}
	s, err := open(ctx, opts)
	if err != nil {
		return Progress{}, err
	}
	if export, ok := s.bytes.(*datasets); ok {
		defer export.close()
	}
	progress, err := s.work(ctx, shards, opts, stages)
	if err != nil || s.supervised || s.pass.Kind != job.Download {
		return progress, err
	}
	if miss := job.RangeMiss(shards, s.rows.shards()); miss != "" {
		opts.notify(miss)
	}
	return s.lastPass(ctx, progress, shards, opts, stages)
}

// work takes some shards through a pipeline.
func (s *setting) work(ctx context.Context, shards shardset.Set, opts Options, stages []stage.Maker) (Progress, error) {
	p, err := newPipeline(s, opts, stages)
	if err != nil {
		return Progress{}, err
	}
	defer p.close()
	if process.Owned(ctx) {
		limitHeap(p.limits.memory.heap)
	}
	if err := p.join(ctx); err != nil {
		return Progress{}, err
	}
	queue := &job.Queue{
		State: s.job, Work: s.rows, Self: p.monitor.id(), Shards: shards.Within(s.rows.shards()),
		Rank: opts.Rank, WorldSize: opts.WorldSize, Answerable: opts.Range != "" || opts.WorldSize > 0,
		Idle: p.drain, Chooser: chooser{p},
	}
	if opts.Launch != "" {
		s.supervised, err = queue.Follow(ctx, opts.Launch)
		if err != nil {
			return Progress{}, err
		}
	}
	p.monitor.total, p.monitor.totalExact = s.rows.count(queue.Shards, opts.WorldSize)
	return p.run(ctx, queue)
}

// Check reports what a worker would refuse in a config, such as a block list
// that cannot be read. It sends and writes nothing.
func Check(config prepare.Config) error {
	if err := config.Validate(); err != nil {
		return err
	}
	listErr := checkBlockLists(config)
	if listErr != nil && !errors.Is(listErr, sidefile.ErrEmpty) {
		return listErr
	}
	t, err := newTools(config, limitsFor(config, Assignment{}), stage.All(), fetch.Options{})
	if err != nil {
		return err
	}
	t.close()
	return listErr // last, as a job that is under way passes over it
}

// errStopped is the cause with which a pipeline that has finished ends itself.
var errStopped = errors.New("the worker has stopped")
