package writer

import (
	"context"
	"crypto/rand"
	"math/big"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// An attempt is one worker's try at one pass of a shard. All that it writes
// stays out of sight until a journal names it. Its steps are in commit.go.
type attempt struct {
	*Dataset
	shard   *Shard
	name    ShardName
	scratch string
	// undo drops what has been staged.
	undo []func()

	table   *table
	writers []sampleWriter
	keys    *row.Keys
	groups  grouper
	samples sampleCounter

	stats Stats
	// removed has, by cause, a bit for each removed row.
	removed map[string]*big.Int
	journal journal
}

func (d *Dataset) newAttempt(shard *Shard) *attempt {
	name := ShardName{ID: shard.ID, Digits: shard.Layout.ShardDigits}
	a := &attempt{
		Dataset: d, shard: shard, name: name, scratch: commitEntry{name, shard.Pass, rand.Text()[:16]}.path(),
		keys: keysOf(name, shard.Layout), removed: map[string]*big.Int{}, journal: journal{Version: formatVersion},
		stats: Stats{
			FormatVersion: formatVersion, Pass: shard.Pass, Worker: shard.Worker, Bytes: shard.Bytes,
			Layout: shard.Layout, StatusDict: map[string]int{}, Files: map[string]shardfile.Digest{},
		},
	}
	if shard.Layout.GroupRows {
		a.stats.FormatVersion = groupedVersion
	}
	return a
}

// checkOpen returns ErrSuperseded if the shard's pass is done.
func (a *attempt) checkOpen(ctx context.Context) error {
	done, err := a.donePass(ctx, a.name)
	if err == nil && done >= a.shard.Pass {
		return ErrSuperseded
	}
	return err
}

// abandon drops all that the attempt has staged. Whatever it cannot drop in
// time goes when the shard is done.
func (a *attempt) abandon(ctx context.Context) {
	// A worker has five seconds to exit on a signal.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	for _, undo := range a.undo {
		undo()
	}
	_ = a.store.Remove(ctx, a.scratch) // the cause of giving up is the error to tell
}

// A stagedFile is a file of an attempt. It keeps the first error of a write.
type stagedFile struct {
	name   string
	staged storage.Staged
	sum    digester
	err    error
}

func (a *attempt) stage(ctx context.Context, name string) (*stagedFile, error) {
	staged, err := a.store.Stage(ctx, name, a.scratch)
	if err != nil {
		return nil, err
	}
	a.undo = append(a.undo, staged.Abort)
	return &stagedFile{name: name, staged: staged}, nil
}

func (f *stagedFile) add(p []byte) {
	if f.err == nil {
		_, _ = f.sum.Write(p) // cannot fail
		_, f.err = f.staged.Write(p)
	}
}

// Write hides errors from Arrow, which drops some and panics on others.
func (f *stagedFile) Write(p []byte) (int, error) {
	f.add(p)
	return len(p), nil
}

func (f *stagedFile) seal() (part, error) {
	if f.err != nil {
		return part{}, f.err
	}
	token, err := f.staged.Seal()
	return part{Name: f.name, Token: token, Digest: f.sum.digest()}, err
}
