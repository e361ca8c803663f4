package writer

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"math/big"
	"path"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// An attempt is one worker's try at one pass of a shard. All that it writes
// stays out of sight until a journal names it.
type attempt struct {
	*Dataset
	shard   *Shard
	scratch string
	// undo drops what has been staged.
	undo []func()
	// removed has, by cause, a bit for each removed row.
	removed map[string]*big.Int
	// captionsFile is Stats.CaptionsFile.
	captionsFile bool
}

func (d *Dataset) newAttempt(shard *Shard) *attempt {
	scratch := commitEntry{shard: shard.name(), pass: shard.Pass, tag: rand.Text()[:16]}
	return &attempt{Dataset: d, shard: shard, scratch: scratch.path(), removed: map[string]*big.Int{}}
}

// prepare stages the whole shard and returns the journal that would publish it.
func (a *attempt) prepare(ctx context.Context) (*journal, Stats, error) {
	shard := a.shard
	stats := Stats{
		FormatVersion: formatVersion, Pass: shard.Pass, Worker: shard.Worker, Bytes: shard.Bytes,
		Layout: shard.Layout, StatusDict: map[string]int{}, Files: map[string]shardfile.Digest{},
	}
	if shard.Layout.GroupRows {
		stats.FormatVersion = groupedVersion
	}
	t, err := newTable(shard.Schema, shard.Layout)
	if err != nil {
		return nil, stats, err
	}
	if err := a.inherit(ctx, t, &stats); err != nil {
		return nil, stats, err
	}
	a.captionsFile = stats.CaptionsFile
	j := &journal{Version: formatVersion}
	if err := a.keepUnchanged(ctx, &stats, j); err != nil {
		return nil, stats, err
	}
	// An object store has no empty folders, and others must see that we are at work.
	if err := a.store.Put(ctx, path.Join(a.scratch, "worker"), []byte(shard.Worker), 0); err != nil {
		return nil, stats, err
	}
	writers, err := a.createWriters(ctx, t)
	if err != nil {
		return nil, stats, err
	}
	// A winner who comes after this look will sweep up our uploads, should we die.
	if err := a.checkOpen(ctx, shard); err != nil {
		return nil, stats, err
	}
	if err := a.writeRows(ctx, t, writers, &stats); err != nil {
		return nil, stats, err
	}
	for _, w := range writers {
		sealed, err := w.seal()
		if err != nil {
			return nil, stats, err
		}
		if sealed.Name != "" {
			j.Parts = append(j.Parts, sealed)
			stats.Files[sealed.Name] = sealed.Digest
		}
	}
	setTimes(&stats, shard.Start, time.Now())
	sealed, err := a.stageStats(ctx, stats)
	j.Parts = append(j.Parts, sealed)
	return j, stats, err
}

// inherit sets what follows from the shard's earlier version, or else from the other shards.
func (a *attempt) inherit(ctx context.Context, t *table, stats *Stats) (err error) {
	if a.shard.Pass > 1 {
		earlier, err := a.Stats(ctx, a.shard.ID, a.shard.Layout.ShardDigits)
		if storeError(err) != nil {
			return err
		}
		if err == nil {
			stats.CaptionsFile = earlier.CaptionsFile && traits(a.shard.Layout).CaptionsFile
			stats.FromImg2dataset = shardfile.ByImg2dataset(earlier)
			return nil
		}
	}
	stats.CaptionsFile, err = a.wantsCaptionsFile(ctx, t)
	return err
}

func (a *attempt) createWriters(ctx context.Context, t *table) ([]sampleWriter, error) {
	var writers []sampleWriter
	name, layout, unchanged := a.shard.name(), a.shard.Layout, a.shard.Unchanged
	if create := formats[layout.Format].create; create != nil && unchanged == nil {
		w, err := create(ctx, a, traits(layout).SamplesName(name))
		if err != nil {
			return nil, err
		}
		if layout.GroupRows {
			w = &groupWriter{memberWriter: w.(memberWriter)}
		}
		writers = append(writers, w)
	}
	if a.captionsFile && unchanged == nil {
		w, err := createCaptions(ctx, a)
		if err != nil {
			return nil, err
		}
		writers = append(writers, w)
	}
	if traits(layout).StatsOnly || unchanged != nil && unchanged.metadata {
		return writers, nil
	}
	w, err := createParquet(ctx, a, fileName(name, metadataSuffix), t)
	return append(writers, w), err
}

func (a *attempt) writeRows(ctx context.Context, t *table, writers []sampleWriter, stats *Stats) error {
	shard, s := a.shard, newSample(t)
	keys := row.NewKeys(shard.Layout.ShardDigits, shard.Layout.RowsPerShard)
	keys.Begin(shard.ID)
	var groups grouper
	var samples sampleCounter
	for record, err := range shard.Records {
		if err != nil {
			return err
		}
		if !sameTypes(record.Schema(), shard.Schema) {
			return fmt.Errorf("shard %s: a record's columns differ from the shard's", shard.name())
		}
		for i := range int(record.NumRows()) {
			index := stats.Count
			if err := a.fetchOutcome(ctx, index, &s.outcome); err != nil {
				return err
			}
			clashed := false
			switch {
			case shard.Layout.GroupRows:
				if !groups.continues(t, record, i) {
					s.key, clashed = keys.Keep(groups.given, groups.begun-1)
				}
			case t.keysGiven:
				s.key, clashed = keys.Keep(valueAt(record.Column(t.leading), i).text(), index)
			default:
				s.key = keys.Computed(index)
			}
			if clashed {
				stats.KeyClashes++
			}
			s.extension = savedExtension(shard.Layout, &s.outcome)
			if err := s.fill(record, i); err != nil {
				return fmt.Errorf("row %d of shard %s: %w", index, shard.name(), err)
			}
			for _, w := range writers {
				if err := w.write(s); err != nil {
					return err
				}
			}
			countRow(stats, &s.outcome)
			if s.outcome.Status != Success {
				continue
			}
			beginsSample := true
			if shard.Layout.GroupRows {
				beginsSample = samples.add(stats, s.stem())
			}
			if beginsSample && s.hasEmptyCaption() {
				stats.EmptyCaptions++
			}
		}
	}
	return nil
}

func (a *attempt) fetchOutcome(ctx context.Context, index int, o *Outcome) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if index >= a.shard.Layout.RowsPerShard && !a.shard.Layout.GroupRows {
		return fmt.Errorf("shard %s has more rows than --number_sample_per_shard %d", a.shard.name(), a.shard.Layout.RowsPerShard)
	}
	*o, err = a.shard.Outcome(index)
	if err != nil {
		return err
	}
	if !row.Valid(o.Status) {
		return fmt.Errorf("row %d of shard %s has no status", index, a.shard.name())
	}
	o.Error = validText(o.Error)
	if o.Status != Success && row.IsRemoved(o.Error) {
		rows := cmp.Or(a.removed[o.Error], new(big.Int))
		a.removed[o.Error] = rows.SetBit(rows, index, 1)
	}
	return nil
}

func sameTypes(a, b *arrow.Schema) bool {
	if a.NumFields() != b.NumFields() {
		return false
	}
	for i := range a.NumFields() {
		if !arrow.TypeEqual(coltype.InDataset(a.Field(i).Type), coltype.InDataset(b.Field(i).Type)) {
			return false
		}
	}
	return true
}

func (a *attempt) stageStats(ctx context.Context, stats Stats) (part, error) {
	data, err := encodeStats(stats, a.removed)
	if err != nil {
		return part{}, err
	}
	file, err := a.stage(ctx, fileName(a.shard.name(), statsSuffix))
	if err != nil {
		return part{}, err
	}
	file.add(data)
	return file.seal()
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

func (f *stagedFile) Write(p []byte) (int, error) {
	f.add(p)
	if f.err != nil {
		return 0, f.err
	}
	return len(p), nil
}

func (f *stagedFile) seal() (part, error) {
	if f.err != nil {
		return part{}, f.err
	}
	token, err := f.staged.Seal()
	return part{Name: f.name, Token: token, Digest: f.sum.digest()}, err
}
