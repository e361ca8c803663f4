// Package job keeps what the processes of a job share under a dataset's _job
// folder: the options it was made with, its passes, who is alive, and who has which shard.
//
// Claims only spare work. A shard taken twice is still committed once, by the
// writer's journal, so nothing here needs a lock or clocks that agree.
package job

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/job/heartbeat"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// Folder is the name of the job's folder within a dataset.
const Folder = "_job"

const workersFolder = Folder + "/workers"

// A State is what the processes on one dataset share.
type State struct {
	store storage.Store
	beats *heartbeat.Folder[Beat]

	// A pass over done shards has a folder to itself, so that none waits for another.
	pass       string // its id; empty for those that fill
	passFolder string // has the stats files of what it has done
	workFolder string // has its claims, spools and launches
}

// New returns the state of the dataset in a store, as the passes that fill it share
// that. It creates nothing.
func New(dataset storage.Store) *State {
	return &State{store: dataset, beats: heartbeat.NewFolder[Beat](dataset, workersFolder, ""), workFolder: Folder}
}

// Open is New for the dataset at a location.
func Open(ctx context.Context, location, s3Endpoint string) (*State, error) {
	store, err := storage.Open(ctx, location, storage.Options{S3Endpoint: s3Endpoint})
	if err != nil {
		return nil, err
	}
	return New(store), nil
}

// Of returns the state of a pass on the same dataset.
func (s *State) Of(p Pass) *State {
	of := New(s.store)
	if p.Kind.Fills() {
		return of
	}
	of.pass = p.ID
	of.passFolder = passesFolder + "/" + p.ID
	switch {
	case p.Kind == Last:
		of.workFolder = lastFolder
	case p.Number == 0:
		of.workFolder = of.passFolder
	}
	return of
}

// PassID is that of the pass over done shards whose state this is, or else empty.
func (s *State) PassID() string { return s.pass }

// Store is the dataset's own folder.
func (s *State) Store() storage.Store { return s.store }

func (s *State) isLocal() bool { return storage.IsLocal(s.store.Location("")) }

// ShardFolder holds the claims and spools of a shard that was begun.
func (s *State) ShardFolder(id int) string { return s.shardsFolder() + "/" + strconv.Itoa(id) }

func (s *State) shardsFolder() string { return s.workFolder + "/shards" }

// NewID returns a short random name.
func NewID() string { return strings.ToLower(rand.Text()[:10]) }

// ShortHash returns a short name that depends only on the values.
func ShortHash(values ...any) string {
	sum := sha256.Sum256(fmt.Append(nil, values...))
	return fmt.Sprintf("%x", sum[:5])
}

// ID names the spools of this dataset and pass among all others, wherever the dataset is moved.
func (s *State) ID(ctx context.Context) (string, error) {
	const name = Folder + "/id"
	err := s.store.Put(ctx, name, []byte(NewID()), storage.Exclusive|storage.Durable)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	id, err := storage.ReadAll(ctx, s.store, name, storage.MaxNote)
	if s.workFolder != Folder {
		id = append(id, "-"+path.Base(s.workFolder)...)
	}
	return string(id), err
}

func (s *State) read(ctx context.Context, name string) ([]byte, error) {
	return storage.ReadAll(ctx, s.store, name, storage.MaxRecord)
}

// has looks for a file. In a bucket, Stat would go on to look for a folder of
// that name, and a listing is billed as a write.
func (s *State) has(ctx context.Context, name string) (bool, error) {
	if s.isLocal() {
		_, err := s.store.Stat(ctx, name)
		return isFound(err)
	}
	file, err := s.store.Open(ctx, name)
	if err == nil {
		err = file.Close()
	}
	return isFound(err)
}

func isFound(err error) (bool, error) {
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// errDamaged marks a file that a power loss emptied or tore.
var errDamaged = errors.New("it is damaged")

func (s *State) readJSON(ctx context.Context, name string, into any) error {
	data, err := s.read(ctx, name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w: %w", s.store.Location(name), errDamaged, err)
	}
	return nil
}

// readOptional gives the zero value for a file that is missing or damaged.
func readOptional[T any](ctx context.Context, s *State, name string) (T, error) {
	var value, zero T
	err := s.readJSON(ctx, name, &value)
	if gone(err) {
		return zero, nil
	}
	return value, err
}

func (s *State) putJSON(ctx context.Context, name string, value any, mode storage.Mode) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return s.store.Put(ctx, name, append(data, '\n'), mode)
}

// gone reports whether err means that a file has nothing to tell.
func gone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamaged) }
