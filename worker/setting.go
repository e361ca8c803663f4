package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/removed"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/similar"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/search"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A setting is a pass as a worker runs it: which rows, where their bytes come from,
// and what is written.
type setting struct {
	pass  job.Pass
	rows  rowSource
	bytes byteSource
	// inspect, if set, gives a shard's finding, and nothing is committed.
	inspect func(ctx context.Context, name writer.ShardName) (job.Finding, error)
	// maxCommits, unless it is 0, is the most shards to commit or inspect at once.
	maxCommits int

	// slowHosts are those of a last pass.
	slowHosts job.SlowHosts
	// supervised says that the launch which it was given is on.
	supervised bool
	// committed is the shards that it has done. The monitor keeps it.
	committed shardset.Set

	config   prepare.Config
	dataset  *writer.Dataset
	job      *job.State // of the pass
	removals *removed.Record
	// planOf returns the plan that has a shard.
	planOf func(shard int) (*prepare.Plan, error)
	// stageColumns is the Layout.StageColumns of a download's shards.
	stageColumns string
	// keptKeys says that samples have the keys of an export's sources.
	keptKeys bool
	// loopback says that the plan may reach it with no flag.
	loopback bool
	// templates complete the URLs that were saved without a secret.
	templates secret.Templates
}

// openPlan gives the setting of a pass that fills a dataset.
func openPlan(ctx context.Context, opts Options) (*setting, error) {
	plan, err := prepare.Open(ctx, opts.Plan, opts.S3Endpoint)
	if err != nil {
		return nil, err
	}
	s := &setting{planOf: func(int) (*prepare.Plan, error) { return plan, nil }}
	if err := s.configure(plan.Manifest().Options, "the plan "+plan.Location(), opts); err != nil {
		return nil, err
	}
	if err := manifest.CheckTemplates(s.config, plan.Manifest()); err != nil {
		return nil, err
	}
	s.loopback = manifest.MayReachLoopback(plan.Manifest())
	if opts.Launch == "" { // or else the supervisor has looked
		s.config.HeaderHosts, err = plan.HeaderHosts(ctx, s.config)
		if err != nil {
			return nil, err
		}
	}
	location := cmp.Or(opts.Dataset, s.config.OutputFolder)
	if storage.Contains(opts.Plan, location) {
		return nil, fmt.Errorf("the output %s overlaps the plan %s; give --output a folder of its own", location, opts.Plan)
	}
	if err := s.openDataset(ctx, location, s.config.S3Endpoint); err != nil {
		return nil, err
	}
	s.pass = s.job.NewFill(plan.Manifest(), opts.Plan, shardset.From(0))
	s.pass.Listed = s.pass.Shards
	s.rows = newPlanRows(s, plan, opts)
	return s, s.chooseBytes(ctx, plan.Manifest())
}

// openPass gives the setting of a pass over done shards.
func openPass(ctx context.Context, opts Options) (*setting, error) {
	s := &setting{bytes: noBytes{}}
	s.rows = storedRows{s}
	err := s.openDataset(ctx, opts.Dataset, opts.S3Endpoint)
	if err != nil {
		return nil, err
	}
	own := s.job
	if opts.Scratch != "" {
		s.job, err = job.Open(ctx, opts.Scratch, "")
		if err != nil {
			return nil, err
		}
	}
	s.pass, err = s.job.Pass(ctx, opts.Pass)
	if err != nil {
		return nil, fmt.Errorf("this worker's pass has ended, or was never begun: %w", err)
	}
	s.job = s.job.Of(s.pass)
	if err := s.configure(s.pass.Options, "the dataset "+opts.Dataset, opts); err != nil {
		return nil, err
	}
	if s.pass.Kind == job.Verify || s.pass.Kind == job.Search || s.pass.Kind == job.Bands {
		s.config.SpoolDir = "" // they need none
	}
	switch s.pass.Kind {
	case job.Verify:
		s.inspect = s.verify
	case job.Search:
		err = s.openSearch(ctx, own)
	case job.Bands:
		s.inspect = s.searchBand
		s.maxCommits = similar.BandsAtOnce
	case job.Trial:
		s.bytes = web{}
		s.inspect = func(context.Context, writer.ShardName) (job.Finding, error) { return job.Finding{}, nil }
	case job.Last:
		s.bytes = web{}
		s.slowHosts = s.job.SlowHosts(ctx, s.pass.Shards)
	case job.Retry, job.Repair:
		err = s.findPlans(ctx)
	}
	return s, err
}

// openSearch takes the dataset's own state, which a dry run does not use otherwise.
func (s *setting) openSearch(ctx context.Context, own *job.State) error {
	parts, err := own.Parts(ctx)
	if err == nil {
		s.inspect, err = search.NewSearcher(ctx, s.dataset, parts, s.job, s.pass, s.removals)
	}
	return err
}

// findPlans finds what the supervisor has cut again from the dataset's lists.
func (s *setting) findPlans(ctx context.Context) error {
	parts, err := s.job.Parts(ctx)
	if err != nil || len(parts) == 0 {
		s.bytes = web{}
		return err
	}
	if err := manifest.CheckTemplates(s.config, parts...); err != nil {
		return err
	}
	var plans []func() (*prepare.Plan, error)
	for _, part := range parts {
		plans = append(plans, sync.OnceValues(func() (*prepare.Plan, error) {
			return prepare.Open(ctx, s.job.PlanAgain(part.FirstShard), s.config.S3Endpoint)
		}))
	}
	s.planOf = func(shard int) (*prepare.Plan, error) {
		return plans[slices.IndexFunc(parts, func(part prepare.Manifest) bool { return job.Shards(part).Contains(shard) })]()
	}
	return s.chooseBytes(ctx, parts...)
}

func (s *setting) chooseBytes(ctx context.Context, parts ...prepare.Manifest) (err error) {
	s.bytes = web{}
	if parts[0].Export == nil { // exports and downloads never share a dataset
		return nil
	}
	s.keptKeys = parts[0].Export.KeyPrefixes != nil
	hasFiles := slices.ContainsFunc(parts, func(part prepare.Manifest) bool { return part.Export != nil && part.Export.HasFiles })
	s.bytes, err = newDatasets(ctx, s, hasFiles)
	return err
}

// configure applies the worker's overrides to the saved options.
func (s *setting) configure(saved prepare.Config, where string, opts Options) error {
	s.config = saved
	s.config.S3Endpoint = cmp.Or(opts.S3Endpoint, saved.S3Endpoint)
	if opts.Override != nil {
		if err := opts.Override(&s.config); err != nil {
			return err
		}
	}
	if differences := s.config.DataDifferences(saved); len(differences) > 0 {
		return fmt.Errorf("%s fixes the options that shape the data, but %s; leave those flags out, or prepare a new plan",
			where, strings.Join(differences, "; "))
	}
	s.templates = secret.NewTemplates(config.SecretTemplates(s.config))
	return s.config.Validate()
}

func (s *setting) openDataset(ctx context.Context, location, s3Endpoint string) (err error) {
	s.job, err = job.Open(ctx, location, s3Endpoint)
	if err != nil {
		return err
	}
	s.removals, err = removed.Open(ctx, s.job.Store())
	if err != nil {
		return err
	}
	s.dataset, err = writer.Open(ctx, location, s3Endpoint)
	return err
}

func (s *setting) name(id int) writer.ShardName {
	return writer.ShardName{ID: id, Digits: s.config.OOMShardCount}
}

func (s *setting) verify(ctx context.Context, name writer.ShardName) (job.Finding, error) {
	v, err := s.dataset.Verify(ctx, name)
	return job.Finding{Problems: v.Problems, DataMissing: v.DataMissing, MetadataSound: v.MetadataSound}, err
}

func (s *setting) searchBand(ctx context.Context, band writer.ShardName) (job.Finding, error) {
	var request similar.Request
	if err := json.Unmarshal(s.pass.Request, &request); err != nil {
		return job.Finding{}, err
	}
	return job.Finding{}, similar.SearchBand(ctx, s.job.Store(), request, band.ID)
}

// decodes returns a test of whether a stored picture can be decoded. What this build
// cannot judge passes, as does all in a dataset that keeps any body.
func (s *setting) decodes(ctx context.Context) func(picture []byte) bool {
	processor, err := imaging.New(imaging.Options{Mode: "no", Upscale: "area", Downscale: "area", Format: "jpg", Quality: 1, MaxArea: math.Inf(1), MaxAspectRatio: math.Inf(1)})
	if err != nil || s.config.DisableAllReencoding {
		return nil
	}
	return func(picture []byte) bool {
		_, err := processor.Process(ctx, nil, picture, nil)
		return err == nil || err.Error() != row.CauseDecode
	}
}
