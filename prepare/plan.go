package prepare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"syscall"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/job/heartbeat"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// Config holds every option of a job. Start from DefaultConfig.
// Each field is the flag of the same name; see docs/options.md.
type Config = config.Config

// DefaultConfig returns every option at its default.
func DefaultConfig() Config { return config.Default() }

// A Manifest is a plan's config.json.
type Manifest = manifest.Manifest

// What a plan's folder holds.
const (
	manifestName = "config.json"
	shardsDir    = "shards"
	ledgerDir    = "ledger"
	preparingDir = "preparing"
)

// A Plan is a folder of shards, and the options to download them with. It is
// safe for concurrent use.
type Plan struct {
	store    storage.Store
	beats    *heartbeat.Folder[beat]
	patience time.Duration // with a beat that does not change

	saving sync.Mutex // held from reading config.json to writing it

	mu       sync.Mutex
	manifest Manifest
	given    *Config // to Create; unlike the saved options it has secrets
	beat     *runningBeat
}

func newPlan(ctx context.Context, location, s3Endpoint string) (*Plan, error) {
	store, err := storage.Open(ctx, location, storage.Options{S3Endpoint: s3Endpoint})
	return &Plan{store: store, beats: heartbeat.NewFolder[beat](store, preparingDir, ".json"), patience: beatTimeout}, err
}

// Open opens a plan that exists, finished or not.
func Open(ctx context.Context, location, s3Endpoint string) (*Plan, error) {
	p, err := newPlan(ctx, location, s3Endpoint)
	if err == nil {
		_, err = p.Refresh(ctx)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Location returns the plan's folder.
func (p *Plan) Location() string { return p.store.Location("") }

// Manifest returns config.json as it was last seen.
func (p *Plan) Manifest() Manifest {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.manifest
}

// Refresh reads config.json again.
func (p *Plan) Refresh(ctx context.Context) (Manifest, error) {
	p.saving.Lock()
	defer p.saving.Unlock()
	m, err := p.load(ctx)
	if err != nil {
		return p.Manifest(), err
	}
	return p.remember(m), nil
}

func (p *Plan) remember(m Manifest) Manifest {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.given != nil {
		m.Options = *p.given
	}
	p.manifest = m
	return m
}

func (p *Plan) load(ctx context.Context) (Manifest, error) {
	data, err := storage.ReadAll(ctx, p.store, manifestName, storage.MaxRecord)
	if errors.As(err, new(*storage.TooLargeError)) { // it may be some other config.json
		return Manifest{}, fmt.Errorf("%s is %w: %w", p.Location(), manifest.ErrNotPlan, err)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return Manifest{}, fmt.Errorf("%s is %w: there is no %s in it; give the --output of prepare, or run prepare first", p.Location(), manifest.ErrNotPlan, manifestName)
	} else if err != nil {
		return Manifest{}, err
	}
	return manifest.Parse(data, p.store.Location(manifestName))
}

func (p *Plan) save(ctx context.Context, m Manifest, mode storage.Mode) error {
	data, err := json.MarshalIndent(m, "", "  ")
	if err == nil {
		err = p.store.Put(ctx, manifestName, append(data, '\n'), storage.Durable|mode)
	}
	if err == nil {
		p.remember(m)
	}
	return err
}

// update changes config.json as it is now, since other processes write it too.
// They all come to the same counts, so a lost update is made again.
func (p *Plan) update(ctx context.Context, change func(*Manifest) error) error {
	p.saving.Lock()
	defer p.saving.Unlock()
	m, err := p.load(ctx)
	if err == nil {
		err = change(&m)
	}
	if err != nil {
		return err
	}
	return p.save(ctx, m, 0)
}

// Remove deletes a plan's own files and nothing else. Where there is no plan it
// does nothing.
func Remove(ctx context.Context, location, s3Endpoint string) error {
	p, err := newPlan(ctx, location, s3Endpoint)
	if err != nil {
		return err
	}
	if _, err := p.load(ctx); errors.Is(err, manifest.ErrNotPlan) {
		return nil
	}
	// The manifest goes last, so that what a crash leaves is still a plan.
	for _, name := range []string{shardsDir, ledgerDir, preparingDir, manifestName} {
		if err := p.store.Remove(ctx, name); err != nil {
			return err
		}
	}
	if storage.IsLocal(location) {
		_ = syscall.Rmdir(p.Location()) // only if nothing else is in it
	}
	return nil
}

// finish enters the counts, now that all the list has been passed.
func (p *Plan) finish(ctx context.Context, s *splitter) error {
	first := p.Manifest().FirstShard
	digest, err := s.ledger.total(ctx, first, s.next-first)
	if err != nil {
		return err
	}
	err = p.update(ctx, func(m *Manifest) error {
		if m.Complete && m.Rows != s.rows {
			return p.mismatch(fmt.Sprintf("the list had %d rows and now has %d", m.Rows, s.rows))
		}
		totals{rows: s.rows, shards: s.next - first, exact: true}.enter(m)
		m.Input.Rows = digest
		if s.dropped != nil {
			m.ListRows = s.listRows
			m.Dropped = s.dropped
			m.FurtherTableRows = s.further
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.store.Remove(ctx, stoppedName)
}
