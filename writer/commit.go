package writer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/big"
	"path"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// Commit writes a shard and makes it done, or replaces it if it is done at an
// earlier pass. It returns ErrSuperseded if this pass or a later one is done.
//
// After any other error the shard is as it was, or is sure to be finished by
// Recover or the next Commit.
func (d *Dataset) Commit(ctx context.Context, shard Shard) (Stats, error) {
	if err := shard.check(); err != nil {
		return Stats{}, err
	}
	if err := d.Recover(ctx, shard.ID); err != nil {
		return Stats{}, err
	}
	a := d.newAttempt(&shard)
	if err := a.checkOpen(ctx); err != nil {
		return Stats{}, err
	}
	if err := a.prepare(ctx); err != nil {
		a.abandon(ctx)
		// A winner removes our staged files from under us.
		if done := a.checkOpen(ctx); errors.Is(done, ErrSuperseded) {
			err = done
		}
		return Stats{}, err
	}
	if err := a.decide(ctx); err != nil {
		return Stats{}, err
	}
	return a.stats, nil
}

// prepare stages the whole shard out of sight, and fills in the journal that would publish it.
func (a *attempt) prepare(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		a.planColumns,
		a.inherit,
		a.keepUnchanged,
		a.announce,
		a.createWriters,
		a.checkOpen, // a winner who comes after this look will sweep up our uploads, should we die
		a.writeRows,
		a.sealFiles,
		a.stageStats,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (a *attempt) planColumns(context.Context) (err error) {
	a.table, err = newTable(a.shard.Schema, a.shard.Layout)
	return err
}

// inherit sets what follows from the shard's earlier version, or else from the other shards.
func (a *attempt) inherit(ctx context.Context) (err error) {
	if a.shard.Pass > 1 {
		earlier, err := a.Stats(ctx, a.shard.ID, a.shard.Layout.ShardDigits)
		if err == nil {
			a.stats.CaptionsFile = earlier.CaptionsFile && traits(a.shard.Layout).CaptionsFile
			a.stats.FromImg2dataset = shardfile.ByImg2dataset(earlier)
		}
		if !IsDamagedOrMissing(err) {
			return err
		}
	}
	a.stats.CaptionsFile, err = a.wantsCaptionsFile(ctx)
	return err
}

// keepUnchanged enters the files that stay in the new stats and the journal.
func (a *attempt) keepUnchanged(ctx context.Context) error {
	u := a.shard.Unchanged
	if u == nil {
		return nil
	}
	if u.earlier.Layout != a.shard.Layout {
		return fmt.Errorf("shard %s cannot keep files of another layout", a.name)
	}
	maps.Copy(a.stats.Files, u.earlier.Files)
	a.journal.BuildsOn = u.earlier.Pass
	if u.metadata {
		return nil
	}
	return a.checkFile(ctx, metadataName(a.name), u.earlier) // so that no damage is copied under a new checksum
}

// announce shows others that we are at work. An object store has no empty folders.
func (a *attempt) announce(ctx context.Context) error {
	return a.store.Put(ctx, path.Join(a.scratch, "worker"), []byte(a.shard.Worker), 0)
}

// createWriters starts the samples, the captions and the metadata, as far as they are to be written.
func (a *attempt) createWriters(ctx context.Context) error {
	layout, unchanged := a.shard.Layout, a.shard.Unchanged
	keepsMetadata := unchanged != nil && unchanged.metadata
	for _, file := range []struct {
		wanted bool
		name   string
		create creator
	}{
		{unchanged == nil, traits(layout).SamplesName(a.name), formats[layout.Format].create},
		{unchanged == nil && a.stats.CaptionsFile, fileName(a.name, captionsSuffix), createCaptions},
		{!keepsMetadata && !traits(layout).StatsOnly, metadataName(a.name), createParquet},
	} {
		if !file.wanted || file.create == nil {
			continue
		}
		w, err := file.create(ctx, a, file.name)
		if err != nil {
			return err
		}
		a.writers = append(a.writers, w)
	}
	return nil
}

// writeRows passes each row to every writer, in the order of the list.
func (a *attempt) writeRows(ctx context.Context) error {
	s := newSample(a.table)
	for record, err := range a.shard.Records {
		if err != nil {
			return err
		}
		if !sameTypes(record.Schema(), a.shard.Schema) {
			return fmt.Errorf("shard %s: a record's columns differ from the shard's", a.name)
		}
		for i := range int(record.NumRows()) {
			if err := a.fetchOutcome(ctx, &s.outcome); err != nil {
				return err
			}
			a.nameRow(s, record, i)
			if err := s.fill(record, i); err != nil {
				return fmt.Errorf("row %d of shard %s: %w", a.stats.Count, a.name, err)
			}
			for _, w := range a.writers {
				if err := w.write(s); err != nil {
					return err
				}
			}
			a.count(s)
		}
	}
	return nil
}

// fetchOutcome asks for that of the next row.
func (a *attempt) fetchOutcome(ctx context.Context, o *Outcome) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	index, layout := a.stats.Count, &a.shard.Layout
	if index >= layout.RowsPerShard && !layout.GroupRows {
		return fmt.Errorf("shard %s has more rows than --number_sample_per_shard %d", a.name, layout.RowsPerShard)
	}
	*o, err = a.shard.Outcome(index)
	if err != nil {
		return err
	}
	if !row.Valid(o.Status) {
		return fmt.Errorf("row %d of shard %s has no status", index, a.name)
	}
	o.Error = validText(o.Error)
	return nil
}

// nameRow gives the next row its key and its picture's extension.
func (a *attempt) nameRow(s *sample, record arrow.Record, i int) {
	layout, clashed := &a.shard.Layout, false
	switch {
	case layout.GroupRows:
		if !a.groups.continues(a.table, record, i) {
			s.key, clashed = a.keys.Keep(a.groups.given, a.groups.begun-1)
		}
	case a.table.keysGiven:
		s.key, clashed = a.keys.Keep(valueAt(record.Column(a.table.leading), i).text(), a.stats.Count)
	default:
		s.key = a.keys.Computed(a.stats.Count)
	}
	if clashed {
		a.stats.KeyClashes++
	}
	s.extension = layout.EncodeFormat
	if layout.KeepExtension && slices.Contains(pictureExtensions, s.outcome.Extension) {
		s.extension = s.outcome.Extension
	}
}

// count enters a row that was written in the stats.
func (a *attempt) count(s *sample) {
	o, index := &s.outcome, a.stats.Count
	countRow(&a.stats, o)
	if o.Status != Success {
		if row.IsRemoved(o.Error) {
			rows := cmp.Or(a.removed[o.Error], new(big.Int))
			a.removed[o.Error] = rows.SetBit(rows, index, 1)
		}
		return
	}
	beginsSample := true
	if a.shard.Layout.GroupRows {
		beginsSample = a.samples.add(&a.stats, s.stem())
	}
	if beginsSample && s.hasEmptyCaption() {
		a.stats.EmptyCaptions++
	}
}

// sealFiles makes the files durable, and enters them in the journal and the stats.
func (a *attempt) sealFiles(context.Context) error {
	for _, w := range a.writers {
		sealed, err := w.seal()
		if err != nil {
			return err
		}
		if sealed.Name != "" {
			a.journal.Parts = append(a.journal.Parts, sealed)
			a.stats.Files[sealed.Name] = sealed.Digest
		}
	}
	return nil
}

// stageStats adds the journal's last part, which makes the shard done.
func (a *attempt) stageStats(ctx context.Context) error {
	setTimes(&a.stats, a.shard.Start, time.Now())
	data, err := encodeStats(a.stats, a.removed)
	if err != nil {
		return err
	}
	file, err := a.stage(ctx, statsName(a.name))
	if err != nil {
		return err
	}
	file.add(data)
	sealed, err := file.seal()
	a.journal.Parts = append(a.journal.Parts, sealed)
	return err
}

// decide puts the attempt's journal forward, and then carries out whichever
// journal stands. From here on the staged files are not ours to drop until the
// shard is done: even a write that reports an error may have taken effect.
func (a *attempt) decide(ctx context.Context) error {
	name, j := a.name, a.journal
	data, err := json.Marshal(j)
	if err != nil {
		return err
	}
	entry := commitEntry{shard: name, pass: a.shard.Pass, tag: journalTag}
	// A second round follows only a journal whose staged files were lost.
	for range 2 {
		err := a.store.Put(ctx, entry.path(), data, storage.Durable|storage.Exclusive)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if err := a.Recover(ctx, name.ID); err != nil {
			return err
		}
		done, err := a.readFile(ctx, statsName(name), maxJSONBytes)
		if storage.IgnoreMissing(err) != nil {
			return err
		}
		if digestOf(done) == j.Parts[len(j.Parts)-1].Digest {
			return nil
		}
		if err := a.checkOpen(ctx); err != nil {
			if errors.Is(err, ErrSuperseded) {
				a.abandon(ctx)
			}
			return err
		}
	}
	return fmt.Errorf("the staged files of shard %s vanished from %s; run the same command again", name, a.store.Location(a.scratch))
}
