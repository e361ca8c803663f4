package prepare

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// Create starts a plan for a list whose shards are numbered from firstShard, or
// takes up the one that is there. That must be of the same job, or the error
// matches ErrMismatch and nothing has changed. Checking may take a reading of
// those files whose dates have changed.
//
// From now until Write returns, Close is called or ctx ends, workers wait for
// shards that are not there.
func Create(ctx context.Context, location string, list *List, firstShard int) (*Plan, error) {
	p, err := newPlan(ctx, location, list.config.S3Endpoint)
	if err != nil {
		return nil, err
	}
	p.given = &list.config
	m := list.Manifest()
	m.FirstShard = firstShard
	err = p.checkEmpty(ctx)
	if err == nil {
		_, err = p.keepAlive(ctx) // first, so that no worker sees a plan without a heartbeat
	}
	if err == nil {
		err = p.save(ctx, m, storage.Exclusive)
	}
	if errors.Is(err, fs.ErrExist) {
		err = p.resume(ctx, m, list)
	}
	if err != nil {
		_ = p.Close() // the first error is the one to tell
		return nil, err
	}
	return p, nil
}

// checkEmpty returns fs.ErrExist for a plan, and refuses any other folder in use.
func (p *Plan) checkEmpty(ctx context.Context) error {
	if info, err := p.store.Stat(ctx, ""); err == nil && !info.IsDir {
		return fmt.Errorf("%s is a file, %w; give --output a new or empty folder", p.Location(), manifest.ErrNotPlan)
	}
	for entry, err := range p.store.List(ctx, "") {
		if err != nil {
			return err
		}
		if entry.Name == preparingDir || entry.Name == "lost+found" || strings.HasPrefix(entry.Name, ".") {
			continue
		}
		_, err := p.load(ctx)
		if errors.As(err, new(*storage.TooLargeError)) {
			return err
		}
		if !errors.Is(err, manifest.ErrNotPlan) {
			return fs.ErrExist
		}
		return fmt.Errorf("%s holds %s and is %w; give --output a new or empty folder", p.Location(), entry.Name, manifest.ErrNotPlan)
	}
	return nil
}

func (p *Plan) resume(ctx context.Context, m Manifest, list *List) error {
	saved, err := p.load(ctx)
	if err != nil {
		return err
	}
	if saved.FirstShard != m.FirstShard {
		return p.mismatch(fmt.Sprintf("its first shard was %d and is now %d", saved.FirstShard, m.FirstShard))
	}
	if m.Edition != saved.Edition || m.Scanned != saved.Scanned || m.Copies != saved.Copies {
		m.Edition, m.Scanned = saved.Edition, saved.Scanned
		m.Copies, m.HashFollows = saved.Copies, saved.HashFollows
		list.edition, list.scans, list.mayCopy = saved.Edition, saved.Scanned, saved.Copies
		if err := list.settleColumns(ctx); err != nil {
			return err
		}
	}
	ledger, err := openLedger(ctx, p.store, list)
	if err != nil {
		return err
	}
	// After an error in the list, any list will do that has the same shards so far.
	options := m.Options
	if ledger.stopped {
		options = manifest.ReadLike(options, saved.Options)
	}
	if len(options.DataDifferences(saved.Options)) > 0 {
		return p.mismatch(m.Differences(saved)...)
	}
	m.Input.All, err = list.fingerprintAll(ctx, ledger)
	if err != nil {
		return err
	}
	differences := m.Differences(saved)
	if len(differences) > 0 && !ledger.stopped {
		return p.mismatch(differences...)
	}
	checked, err := p.verify(ctx, list, ledger, m.FirstShard)
	if err != nil {
		return err
	}

	beat, err := p.keepAlive(ctx)
	if err == nil {
		err = beat.sweep(ctx)
	}
	for index, record := range checked {
		if err == nil {
			err = ledger.putFile(ctx, index, record)
		}
	}
	if err != nil {
		return err
	}
	return p.update(ctx, func(now *Manifest) error {
		if ledger.stopped { // so the counts may be of a list that has since been mended
			m.Input.Mended = now.Input.Mended
			if len(differences) > 0 && !slices.Contains(m.Input.Mended, manifest.State(*now)) {
				m.Input.Mended = append(m.Input.Mended, manifest.State(*now))
			}
			*now = m
		}
		now.Options = m.Options
		now.Commits = m.Commits
		now.Loopback = m.Loopback
		return nil
	})
}

func (p *Plan) mismatch(differences ...string) error {
	return fmt.Errorf("%s: %w: %s; go back to what it was made from, give a new --output, or start over with --incremental_mode overwrite",
		p.Location(), manifest.ErrMismatch, strings.Join(differences, ", "))
}
