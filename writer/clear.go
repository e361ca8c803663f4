package writer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// clearingFile lists the shards that Clear is deleting, since the stats files
// that prove them ours go first. Each name is followed by the shard's imageRows.
const clearingFile = commitsFolder + "/clearing"

// outlastClear are the record of the overwrite that clears, and the heartbeats of
// the commands that run.
var outlastClear = []string{jobFolder + "/overwrite.json", jobFolder + "/runs"}

// Clear deletes every shard, done or not, and the _job folder but for its
// overwrite.json and runs. No worker may be running. A Clear that is cut short
// leaves no stats file without its data, and the next one finishes it.
//
// A name alone does not make a file the dataset's. Its shard must be proven to be
// a dataset's, and the file must look the part; all else stays. A symbolic link is
// deleted in place of what it leads to.
func (d *Dataset) Clear(ctx context.Context) error {
	defer d.captionsFiles.Store(nil)
	// Another dataset's journals must not be taken for ours.
	if err := d.unlink(jobFolder, commitsFolder); err != nil {
		return err
	}
	if err := d.finishImageCommits(ctx); err != nil {
		return err
	}
	shards, err := d.survey(ctx)
	if err != nil {
		return err
	}
	shards = slices.DeleteFunc(shards, func(s *foundShard) bool { return !s.proven })
	links, err := d.sharedLinks(ctx)
	if err != nil {
		return err
	}
	var list []byte
	for _, shard := range shards {
		list = fmt.Appendf(list, "%s %d\n", shard.name, shard.imageRows)
	}
	if len(shards) > 0 {
		if err := d.store.Put(ctx, clearingFile, list, storage.Durable); err != nil {
			return err
		}
	}
	if err := inParallel(ctx, parallelShards, shards, (*foundShard).removeStats); err != nil {
		return err
	}
	going, _ := linksThatGo(links, shards)
	if err := d.unlink(going...); err != nil {
		return err
	}
	if err := d.removeImages(ctx, shards); err != nil {
		return err
	}
	if err := inParallel(ctx, parallelShards, shards, (*foundShard).removeData); err != nil {
		return err
	}
	if err := d.clearFeathers(ctx); err != nil {
		return err
	}
	return d.clearJob(ctx)
}

// clearJob removes the list of shards last, as it marks a Clear that is unfinished.
func (d *Dataset) clearJob(ctx context.Context) error {
	var names []string
	for _, folder := range []string{jobFolder, commitsFolder} {
		for entry, err := range d.store.List(ctx, folder) {
			if err != nil {
				return err
			}
			name := folder + "/" + entry.Name
			if name != commitsFolder && name != clearingFile && !slices.Contains(outlastClear, name) {
				names = append(names, name)
			}
		}
	}
	if err := d.removeAll(ctx, append(names, commitsFolder)...); err != nil {
		return err
	}
	return d.removeIfEmpty(ctx, jobFolder)
}

func (d *Dataset) clearFeathers(ctx context.Context) error {
	var ids []int
	for entry, err := range d.store.List(ctx, featherFolder) {
		if err != nil {
			return err
		}
		if name, suffix, ok := shardfile.CutName(entry.Name); ok && suffix == featherSuffix && !entry.IsDir {
			ids = append(ids, name.ID)
		}
	}
	for _, id := range ids {
		if err := d.removeFeather(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// A foundShard is whatever is named like a shard, and may not be a dataset's.
type foundShard struct {
	*Dataset
	name     ShardName
	suffixes []string
	// misfits are folders that are named like its files, and files named like its folder.
	misfits []string
	// commits are the names of its journals and scratch folders.
	commits []string
	// proven says that the shard is a dataset's, and underWay that a writer has noted it.
	proven, underWay, statsOurs bool
	// written is what its stats file says of its other files.
	written map[string]shardfile.Digest
	grouped bool // by that file
	// lacksCaptionsFile says that the file is whole, and that the shard was made without one.
	lacksCaptionsFile bool
	// imageRows is the --number_sample_per_shard of an imagefolder shard, and otherwise 0.
	imageRows int
}

// survey returns whatever is named like a shard, and finds out which are a dataset's.
func (d *Dataset) survey(ctx context.Context) ([]*foundShard, error) {
	clearing, err := d.readFile(ctx, clearingFile, maxJSONBytes)
	if storage.IgnoreMissing(err) != nil {
		return nil, err
	}
	shards, err := d.listShards(ctx, string(clearing))
	if err != nil {
		return nil, err
	}
	return shards, inParallel(ctx, parallelShards, shards, (*foundShard).findProof)
}

// listShards opens no file. It adds the shards in the text of a clearingFile.
func (d *Dataset) listShards(ctx context.Context, clearing string) ([]*foundShard, error) {
	byName := map[ShardName]*foundShard{}
	shard := func(name ShardName) *foundShard {
		if byName[name] == nil {
			byName[name] = &foundShard{Dataset: d, name: name}
		}
		return byName[name]
	}
	for entry, err := range d.store.List(ctx, "") {
		if err != nil {
			return nil, err
		}
		name, suffix, ok := shardfile.CutName(entry.Name)
		isShardSuffix := suffix == "" || slices.Contains(fileSuffixes, suffix)
		if !ok || !isShardSuffix {
			continue
		}
		s := shard(name)
		if entry.IsDir == (suffix == "") {
			s.suffixes = append(s.suffixes, suffix)
		} else {
			s.misfits = append(s.misfits, entry.Name)
		}
	}
	commits, err := d.commits(ctx)
	if err != nil {
		return nil, err
	}
	for _, entries := range commits {
		for _, entry := range entries {
			s := shard(entry.shard)
			s.commits = append(s.commits, entry.path())
			s.proven, s.underWay = true, true
		}
	}
	for line := range strings.Lines(clearing) {
		if name, rows, ok := shardfile.CutName(line); ok {
			s := shard(name)
			s.proven = true
			s.imageRows, _ = strconv.Atoi(strings.TrimSpace(rows)) // an earlier build wrote none
		}
	}
	return slices.Collect(maps.Values(byName)), nil
}

func (s *foundShard) has(suffix string) bool { return slices.Contains(s.suffixes, suffix) }

func (s *foundShard) isDone() bool { return s.statsOurs && s.proven }

// removeStats first removes the journals, which could bring the stats back.
func (s *foundShard) removeStats(ctx context.Context) error {
	if err := s.removeAll(ctx, s.commits...); err != nil || !s.statsOurs {
		return err
	}
	return s.store.Remove(ctx, statsName(s.name))
}

// removeData removes the metadata last, since its keys identify the samples.
func (s *foundShard) removeData(ctx context.Context) error {
	files, err := s.sortFiles(ctx)
	if err != nil {
		return err
	}
	metadata := metadataName(s.name)
	samples := slices.DeleteFunc(slices.Clone(files.ours), func(name string) bool { return name == metadata })
	err = inParallel(ctx, parallelMembers, samples, func(name string, ctx context.Context) error { return s.store.Remove(ctx, name) })
	if err == nil && s.has("") {
		err = s.removeIfEmpty(ctx, s.name.String())
	}
	if err == nil && slices.Contains(files.ours, metadata) {
		err = s.store.Remove(ctx, metadata)
	}
	if err != nil {
		return err
	}
	return s.abortUploads(ctx, s.name, 0)
}
