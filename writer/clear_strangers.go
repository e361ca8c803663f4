package writer

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A stranger is a file that is not the dataset's, and that a shard of a job would
// replace or mix with.

// CheckStrangers refuses a folder that holds someone else's file under the name of
// one of a job's shards, and calls CheckLinks. Begun says that the folder has the
// job's record. It changes nothing, and is safe while workers run.
func (d *Dataset) CheckStrangers(ctx context.Context, job manifest.Manifest, begun bool) error {
	if err := d.CheckLinks(ctx); err != nil {
		return err
	}
	shards, err := d.listShards(ctx, "")
	if err != nil {
		return err
	}
	shards = slices.DeleteFunc(shards, func(s *foundShard) bool {
		isDoneOrNearly := s.has(statsSuffix) || len(s.commits) > 0
		isJobsOwn := begun && isDoneOrNearly
		return isJobsOwn || !hasShard(job, s.name)
	})
	err = inParallel(ctx, parallelShards, shards, func(s *foundShard, ctx context.Context) error { return storage.IgnoreMissing(s.findProof(ctx)) })
	if err != nil {
		return err
	}
	// Beside the job's record or its done shards, a file need only look the part.
	known := begun || slices.ContainsFunc(shards, (*foundShard).isDone)
	err = inParallel(ctx, parallelShards, shards, func(s *foundShard, ctx context.Context) error {
		if s.isDone() {
			return nil // nothing of it is written
		}
		trusted := known || s.underWay
		if trusted {
			s.overlookTornTar(ctx)
		}
		err := s.refuseStrangers(ctx, job, trusted)
		if err == nil {
			return nil
		}
		if _, statErr := d.store.Stat(ctx, statsName(s.name)); statErr == nil && !s.has(statsSuffix) {
			return nil // a worker has finished it since the listing
		}
		return storage.IgnoreMissing(err)
	})
	if err != nil || begun {
		return err
	}
	return d.refuseStrangeImages(ctx, job, shards, nil)
}

// CheckClear refuses a folder in which Clear would leave what CheckStrangers
// refuses. It changes nothing.
func (d *Dataset) CheckClear(ctx context.Context, job manifest.Manifest) error {
	shards, err := d.survey(ctx)
	if err != nil {
		return err
	}
	links, err := d.sharedLinks(ctx)
	if err != nil {
		return err
	}
	going, staying := linksThatGo(links, shards)
	if err := d.refuseLinks(ctx, staying); err != nil {
		return err
	}
	err = inParallel(ctx, parallelShards, shards, func(s *foundShard, ctx context.Context) error {
		if !hasShard(job, s.name) {
			return nil
		}
		return s.refuseStrangers(ctx, job, s.proven)
	})
	if err != nil {
		return err
	}
	return d.refuseStrangeImages(ctx, job, shards, going)
}

// hasShard takes a list that is not yet counted to reach as far as its digits or its size suggest.
func hasShard(job manifest.Manifest, name ShardName) bool {
	digits := job.Options.OOMShardCount
	if name.ID < job.FirstShard || name.String() != (ShardName{ID: name.ID, Digits: digits}).String() {
		return false
	}
	if job.Complete {
		return name.ID < job.FirstShard+job.Shards
	}
	estimate := job.Input.Files + int(job.Rows)/job.Options.NumberSamplePerShard
	return name.Digits == digits || name.ID < job.FirstShard+2*estimate
}

// refuseStrangers takes the files that look the part for the dataset's if the shard
// is trusted, or if its metadata is cut off, as a killed img2dataset leaves it.
func (s *foundShard) refuseStrangers(ctx context.Context, job manifest.Manifest, trusted bool) error {
	files, err := s.sortFiles(ctx)
	if err != nil {
		return err
	}
	strangers := slices.Concat(s.misfits, files.others)
	hasSamplesFile := formats[job.Options.OutputFormat].create != nil
	beganSamples := s.has("") || len(files.ours) > 1 || !hasSamplesFile
	wasKilled := files.cutOff && beganSamples
	if !trusted && !wasKilled {
		strangers = append(strangers, files.ours...)
	}
	if s.has(statsSuffix) && !s.statsOurs {
		strangers = append(strangers, statsName(s.name))
	}
	for _, name := range strangers {
		folder, file := path.Split(name)
		key, extension, _ := strings.Cut(file, ".")
		mayBeSample := slices.Contains(pictureExtensions, extension) || s.isComputed(key) || job.Options.KeyCol != "" || job.Export != nil
		if file == shardfile.CaptionsName {
			mayBeSample = shardfile.FormatOf(job.Options.OutputFormat).CaptionsFile
		}
		if folder != "" && !mayBeSample {
			continue // notes among the samples
		}
		info, err := s.store.Stat(ctx, name)
		if err != nil {
			return err
		}
		if info.IsDir || info.Size != 0 {
			return s.stranger(name)
		}
	}
	return nil
}

func (d *Dataset) stranger(name string) error {
	return fmt.Errorf("%s is not part of this dataset, and a new shard would replace it or mix with it; move it away, or choose another output folder", d.store.Location(name))
}

// refuseStrangeImages looks in the class folders for pictures that are named as the
// job's would be, and belong to no shard that is here. It passes over some links.
func (d *Dataset) refuseStrangeImages(ctx context.Context, job manifest.Manifest, shards []*foundShard, going []string) error {
	if shardfile.FormatOf(job.Options.OutputFormat).ClassFolder == "" || slices.Contains(going, imagesFolder) {
		return nil
	}
	here := imageOwnersAmong(shards)
	var coming imageOwners = func(shard string) int {
		if name, _, ok := shardfile.CutName(shard); ok && hasShard(job, name) {
			return job.Options.NumberSamplePerShard
		}
		return 0
	}
	classes, err := d.classFolders(ctx)
	if err != nil {
		return err
	}
	for _, class := range classes {
		if slices.Contains(going, class) {
			continue
		}
		for entry, err := range d.store.List(ctx, class) {
			if err != nil {
				return err
			}
			if coming.own(entry.Name) && !here.own(entry.Name) {
				return d.stranger(class + "/" + entry.Name)
			}
		}
	}
	return nil
}

// overlookTornTar is for an unfinished shard of img2dataset's. A tar that ends within
// its first header has no key to be known by, and no sample to lose.
func (s *foundShard) overlookTornTar(ctx context.Context) {
	info, err := s.store.Stat(ctx, fileName(s.name, shardfile.TarSuffix))
	if err == nil && info.Size < tarBlock {
		s.suffixes = slices.DeleteFunc(s.suffixes, func(suffix string) bool { return suffix == shardfile.TarSuffix })
	}
}
