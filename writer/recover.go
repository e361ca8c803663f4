package writer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// Recover finishes a commit of the shard that was cut short after its decision,
// and removes what dead attempts at a done pass left behind. With nothing to do
// it costs one listing of a small folder.
func (d *Dataset) Recover(ctx context.Context, id int) error {
	commits, err := d.commits(ctx)
	if err != nil {
		return err
	}
	return d.recoverShard(ctx, commits[id])
}

// Version returns the Pass of a shard once no swap of it is half done, or 0 if it is not
// done. A commit of the next number fails with ErrSuperseded if another came first.
func (d *Dataset) Version(ctx context.Context, name ShardName) (int, error) {
	if _, err := d.settledStats(ctx, name); storeError(err) != nil {
		return 0, err
	}
	return d.donePass(ctx, name)
}

// Stamp returns a text that changes when a shard is committed, and when a file of it is
// moved, written to or replaced by hand.
func (d *Dataset) Stamp(ctx context.Context, name ShardName) (string, error) {
	stats, err := d.settledStats(ctx, name)
	if storeError(err) != nil {
		return "", err
	}
	stamp := fmt.Sprint(stats.Pass, stats.EndTime)
	for _, file := range slices.Sorted(maps.Keys(stats.Files)) {
		info, err := d.store.Stat(ctx, file)
		if storeError(err) != nil {
			return "", err
		}
		if !info.IsDir { // a folder may be one that other shards change
			stamp += fmt.Sprint(" ", info.Size, " ", info.ModTime.UnixNano())
		}
	}
	return stamp, nil
}

// RecoverAll is Recover for every shard. It is safe while workers run.
func (d *Dataset) RecoverAll(ctx context.Context) error {
	commits, err := d.commits(ctx)
	if err != nil {
		return err
	}
	var shards errgroup.Group
	shards.SetLimit(parallelShards)
	for _, entries := range commits {
		shards.Go(func() error { return d.recoverShard(ctx, entries) })
	}
	return shards.Wait()
}

// parallelShards is lower than parallelReads, since a shard takes several files.
const parallelShards = 16

func (d *Dataset) recoverShard(ctx context.Context, entries []commitEntry) error {
	slices.SortFunc(entries, func(a, b commitEntry) int { return cmp.Compare(a.pass, b.pass) })
	var names []ShardName
	for _, entry := range entries {
		if !slices.Contains(names, entry.shard) {
			names = append(names, entry.shard)
		}
		err := d.rollForward(ctx, entry)
		if errors.Is(err, errVoid) {
			err = d.dropVoid(ctx, entry)
		}
		if err != nil {
			return err
		}
	}
	for _, name := range names {
		if err := d.tidy(ctx, name, entries); err != nil {
			return err
		}
	}
	return nil
}

// dropVoid makes way for another attempt. A journal also looks void to one who
// wakes up after a later pass, and is then left to tidy.
func (d *Dataset) dropVoid(ctx context.Context, entry commitEntry) error {
	if done, err := d.donePass(ctx, entry.shard); err != nil || done >= entry.pass {
		return err
	}
	return d.store.Remove(ctx, entry.path())
}

// tidy removes the entries of passes that are done, and what they staged. The
// entries go last, so that a tidy that is cut short is taken up again.
func (d *Dataset) tidy(ctx context.Context, name ShardName, entries []commitEntry) error {
	done, err := d.donePass(ctx, name)
	if err != nil {
		return err
	}
	var scratches, journals []string
	for _, entry := range entries {
		switch {
		case entry.shard != name || entry.pass > done:
		case entry.tag == journalTag:
			journals = append(journals, entry.path())
		default:
			scratches = append(scratches, entry.path())
		}
	}
	if len(scratches)+len(journals) == 0 {
		return nil
	}
	if err := d.abortUploads(ctx, name, done); err != nil {
		return err
	}
	if err := d.removeFeather(ctx, name.ID); err != nil {
		return err
	}
	return d.removeAll(ctx, append(scratches, journals...)...)
}

// abortUploads drops the shard's unfinished uploads to an object store, unless
// some may belong to a later pass, whose own tidy will see to them all. An
// attempt shows in the commits folder before it uploads, so looking there after
// listing the uploads is safe however long we freeze in between.
func (d *Dataset) abortUploads(ctx context.Context, name ShardName, done int) error {
	var uploads []storage.Upload
	for _, suffix := range slices.Concat(fileSuffixes, []string{captionsSuffix}) {
		found, err := d.bulk.Uploads(ctx, fileName(name, suffix))
		if err != nil {
			return err
		}
		uploads = append(uploads, found...)
	}
	if len(uploads) == 0 {
		return nil
	}
	commits, err := d.commits(ctx)
	if err != nil || slices.ContainsFunc(commits[name.ID], func(e commitEntry) bool { return e.pass > done }) {
		return err
	}
	for _, upload := range uploads {
		if err := d.bulk.AbortUpload(ctx, upload); err != nil {
			return err
		}
	}
	return nil
}

// img2dataset keeps the rows of each unfinished shard in _tmp/ID.feather.
const (
	featherFolder = "_tmp"
	featherSuffix = ".feather"
)

func featherName(id int) string { return featherFolder + "/" + strconv.Itoa(id) + featherSuffix }

func (d *Dataset) removeFeather(ctx context.Context, id int) error {
	name := featherName(id)
	if _, err := d.store.Stat(ctx, name); err != nil {
		return storage.IgnoreMissing(err)
	}
	if err := d.store.Remove(ctx, name); err != nil {
		return err
	}
	return d.removeIfEmpty(ctx, featherFolder)
}

// settledStats reads a shard's stats once no swap of it is half done.
func (d *Dataset) settledStats(ctx context.Context, name ShardName) (Stats, error) {
	commits, err := d.commits(ctx)
	if err != nil {
		return Stats{}, err
	}
	for _, entry := range commits[name.ID] {
		if err := d.rollForward(ctx, entry); err != nil && !errors.Is(err, errVoid) {
			return Stats{}, err
		}
	}
	return d.Stats(ctx, name.ID, name.Digits)
}
