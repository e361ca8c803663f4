package job

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/web/trust"
)

const (
	passesFolder = Folder + "/passes"
	recordSuffix = ".json"
	passVersion  = 1
)

// A Kind says which rows a pass takes, and what it writes.
type Kind string

// The kinds.
const (
	// These fill a dataset with the new shards of a plan.
	Download Kind = "download"
	Export   Kind = "export"
	// These rewrite done shards. The Last pass follows a download that has put off rows.
	Last    Kind = "last"
	Retry   Kind = "retry"
	Repair  Kind = "repair"
	Removal Kind = "removal"
	// These only read them. A Search comes before a Removal, and a Trial reads
	// nothing: it shows that a worker can start.
	Verify Kind = "verify"
	Search Kind = "search"
	Trial  Kind = "trial"
	// Bands is a step of a Search. Its shards are not the dataset's, but parts of the search for near hashes.
	Bands Kind = "bands"
)

// Fills reports whether the pass makes new shards.
func (k Kind) Fills() bool { return k == Download || k == Export }

// Rewrites reports whether the pass changes done shards.
func (k Kind) Rewrites() bool { return k == Last || k == Retry || k == Repair || k == Removal }

// Fetches reports whether the pass needs pictures from the web, or from an export's sources.
func (k Kind) Fetches() bool { return k.Fills() || k == Last || k == Retry || k == Repair }

// IsStep reports whether the pass is a step of other work, which does it anew if it is stopped.
func (k Kind) IsStep() bool { return k == Last || k == Removal || k == Trial || k == Bands }

// Name is the word for it in a message.
func (k Kind) Name() string {
	switch k {
	case Search, Bands:
		return string(Removal)
	case Last:
		return "last pass"
	}
	return string(k)
}

// A Pass is the record of one piece of work on a dataset's shards. One that fills is open
// while any of its shards is missing. Any other is open until its record is deleted.
type Pass struct {
	Version int       `json:"format_version"`
	ID      string    `json:"id"`
	Kind    Kind      `json:"kind"`
	Begun   time.Time `json:"begun"`
	// Key is the same whenever the same command is given.
	Key    string       `json:"key"`
	Shards shardset.Set `json:"shards"`

	// FirstShard names the list that it fills from.
	FirstShard int `json:"first_shard,omitempty"`
	// Causes chooses the rows of a retry.
	Causes []string `json:"causes,omitempty"`
	// Listed is the shards whose rows must be cut from the list again.
	Listed shardset.Set `json:"listed,omitzero"`
	// Request says what a search looks for, or where the hashes of Bands are.
	Request json.RawMessage `json:"request,omitempty"`
	// Number is set if an earlier release began it. Its spools have that number, and lie with a download's.
	Number int `json:"number,omitempty"`

	// Options and Origin are those of its latest run.
	Options config.Config `json:"options"`
	Origin  Origin        `json:"origin"`
}

// An Origin is what resuming a run takes besides its options. Any field may be empty.
type Origin struct {
	// Directory is the one that the run's relative paths start from.
	Directory string `json:"directory,omitempty"`
	// Plan is set if that lies outside the dataset.
	Plan string `json:"plan,omitempty"`
	// Headers has the names of the run's headers, and never their values.
	Headers []string `json:"headers,omitempty"`
}

// NewPass returns one over done shards. asked is all that tells its command from others of that kind.
func NewPass(kind Kind, shards shardset.Set, asked ...any) Pass {
	return Pass{ID: NewID(), Kind: kind, Begun: time.Now(), Key: ShortHash(kind, asked), Shards: shards}
}

// RunWith returns the pass as this process runs it.
func (p Pass) RunWith(run config.Config) Pass {
	p.Version = passVersion
	p.Options = run
	p.Origin = Origin{Plan: p.Origin.Plan, Headers: trust.HeaderNames(run.Header)}
	p.Origin.Directory, _ = os.Getwd() // one that was deleted is no place to return to
	return p
}

// Retries reports whether the pass asks again for a row that failed so.
func (p Pass) Retries(cause string) bool {
	switch {
	case p.Kind == Last:
		return cause == row.CausePutOff
	case p.Kind != Retry || row.IsRemoved(cause):
		return false
	case len(p.Causes) == 0:
		return row.Explain(cause).Retryable
	}
	return slices.ContainsFunc(p.Causes, func(wanted string) bool {
		return wanted == "all" || strings.Contains(strings.ToLower(cause), strings.ToLower(wanted))
	})
}

func passName(id string) string { return passesFolder + "/" + id + recordSuffix }

// RecordOf is where the record of a pass lies, for a message.
func (s *State) RecordOf(p Pass) string {
	if p.Version == 0 {
		return s.store.Location(earlierName(p.ID))
	}
	return s.store.Location(passName(p.ID))
}

// Save publishes the record of a pass, or brings it up to date.
func (s *State) Save(ctx context.Context, p Pass) error {
	if err := s.putJSON(ctx, passName(p.ID), p, storage.Durable); err != nil {
		return err
	}
	return s.dropEarlierRecord(ctx, p)
}

// End deletes the record of a pass over done shards, and then all that it kept.
func (s *State) End(ctx context.Context, p Pass) error {
	if err := errors.Join(s.dropEarlierRecord(ctx, p), s.store.Remove(ctx, passName(p.ID))); err != nil {
		return err
	}
	return s.store.Remove(ctx, passesFolder+"/"+p.ID)
}

// Pass reads one record.
func (s *State) Pass(ctx context.Context, id string) (Pass, error) {
	return s.readPass(ctx, passName(id))
}

func (s *State) readPass(ctx context.Context, name string) (Pass, error) {
	p := Pass{Options: config.Default()}
	err := s.readJSON(ctx, name, &p)
	if p.Version > passVersion {
		return p, fmt.Errorf("%s has format version %d and this build knows only %d; use a newer img2dataset-go", s.store.Location(name), p.Version, passVersion)
	}
	if errors.Is(err, errDamaged) {
		err = fmt.Errorf("%w; delete it, and run its command again", err)
	}
	return p, err
}

// Passes returns the open passes over done shards, oldest first.
func (s *State) Passes(ctx context.Context) ([]Pass, error) {
	passes, err := s.readPasses(ctx, func(id string) bool { return !strings.HasPrefix(id, fillPrefix) })
	if err != nil {
		return nil, err
	}
	earlier, err := s.earlierPasses(ctx)
	earlier = slices.DeleteFunc(earlier, func(e Pass) bool {
		return slices.ContainsFunc(passes, func(p Pass) bool { return p.ID == e.ID })
	})
	return append(earlier, passes...), err
}

func (s *State) readPasses(ctx context.Context, wanted func(id string) bool) ([]Pass, error) {
	var passes []Pass
	for entry, err := range s.store.List(ctx, passesFolder) {
		if err != nil {
			return nil, err
		}
		id, isRecord := strings.CutSuffix(entry.Name, recordSuffix)
		if !isRecord || strings.HasPrefix(id, ".") || !wanted(id) {
			continue
		}
		p, err := s.Pass(ctx, id)
		if errors.Is(err, fs.ErrNotExist) { // it has just ended
			continue
		}
		if err != nil {
			return nil, err
		}
		passes = append(passes, p)
	}
	slices.SortFunc(passes, olderFirst)
	return passes, nil
}

func olderFirst(a, b Pass) int { return cmp.Or(a.Begun.Compare(b.Begun), cmp.Compare(a.ID, b.ID)) }

// Sweep deletes the folders of passes that have no record, and the steps that were stopped,
// unless a command works on them. A kill leaves such, and they may name removed rows.
func (s *State) Sweep(ctx context.Context) error {
	var ids []string
	for entry, err := range s.store.List(ctx, passesFolder) {
		if err != nil {
			return err
		}
		if !strings.HasPrefix(entry.Name, ".") && !strings.HasPrefix(entry.Name, fillPrefix) {
			ids = append(ids, strings.TrimSuffix(entry.Name, recordSuffix))
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		// A command shows itself before it makes a folder, and leaves after it has saved the record.
		running, err := s.IsRunning(ctx, id)
		if err != nil {
			return err
		}
		p, err := s.Pass(ctx, id)
		isLitter := errors.Is(err, fs.ErrNotExist) || p.Kind.IsStep()
		if running || !isLitter {
			continue
		}
		if err := s.End(ctx, Pass{ID: id}); err != nil {
			return err
		}
	}
	return nil
}
