package search

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"

	"github.com/img2dataset-go/img2dataset-go/internal/hashlist"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/optout"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/where"
)

// Lists is a Request with its files read.
type Lists struct {
	Request
	keys   keys
	urls   optout.URLs
	hosts  optout.Hosts
	hashes *hashlist.List
	open   opener
}

// An opener opens the file that a flag names.
type opener func(flag, name string) (io.ReadCloser, error)

// A saved request lies in the record of its pass, and copies of its files in the pass's
// folder. So any worker has them, and they cannot change under a search.
type saved struct {
	What Request `json:"what"`
	// Files is an earlier release's, which made no copies: the size and date of each.
	Files map[string]string `json:"files,omitempty"`
}

// Files returns those that the request names, by their flags.
func (r Request) Files() map[string]string {
	files := map[string]string{"keys": r.Keys, "urls": r.URLs, "hashes": r.Hashes, "hosts": r.Hosts}
	maps.DeleteFunc(files, func(_, name string) bool { return name == "" })
	return files
}

// Identity is the same for the same flags. No two requests that read a pipe have the same.
func (r Request) Identity() string {
	r.Preview = ""
	for _, name := range []*string{&r.Keys, &r.URLs, &r.Hashes, &r.Hosts} {
		if storage.IsStream(*name) {
			return job.NewID()
		}
		if *name != "" {
			*name, _ = filepath.Abs(*name) // failing that, the file will not open either
		}
	}
	return fmt.Sprintf("%#v", r)
}

// Read checks a request, and reads its files. numbered says that the dataset's keys are computed ones.
func Read(r Request, numbered bool) (*Lists, error) {
	if err := r.Check(); err != nil {
		return nil, err
	}
	piped := map[string][]byte{} // since Save reads them again
	return read(r, numbered, func(_, name string) (_ io.ReadCloser, err error) {
		if !storage.IsStream(name) {
			return os.Open(name)
		}
		if piped[name] == nil {
			piped[name], err = os.ReadFile(name)
		}
		return io.NopCloser(bytes.NewReader(piped[name])), err
	})
}

// Save copies the files into the folder of a pass, and returns the request for its record.
func (l *Lists) Save(ctx context.Context, pass *job.State) (json.RawMessage, error) {
	for flag, name := range l.Files() {
		err := parse(l.open, flag, name, new(any), func(file io.Reader, _ string) (any, error) {
			return nil, copyFile(ctx, file, pass.Store(), pass.PassFile(flag))
		})
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(saved{What: l.Request})
}

func copyFile(ctx context.Context, file io.Reader, store storage.Store, name string) error {
	staged, err := store.Stage(ctx, name, path.Dir(name))
	if err != nil {
		return err
	}
	defer staged.Abort()
	if _, err := io.Copy(staged, file); err != nil {
		return err
	}
	token, err := staged.Seal()
	if err != nil {
		return err
	}
	return store.Publish(ctx, name, token)
}

// Open reads the request of a pass, and its files. With none it names no row.
func Open(ctx context.Context, state *job.State, pass job.Pass) (*Lists, error) {
	s := saved{What: Request{SkipMoved: true}}
	if pass.Request != nil {
		if err := json.Unmarshal(pass.Request, &s); err != nil {
			return nil, fmt.Errorf("%s: %w; delete it, and run remove again", state.RecordOf(pass), err)
		}
	}
	return read(s.What, pass.Options.KeyCol == "", func(flag, name string) (io.ReadCloser, error) {
		if s.Files == nil {
			return state.Store().Open(ctx, state.PassFile(flag))
		}
		if info, err := os.Stat(name); err != nil || s.Files[name] != fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano()) {
			return nil, fmt.Errorf("%s is gone or not as it was when remove began; delete %s, and run remove again", name, state.RecordOf(pass))
		}
		return os.Open(name)
	})
}

func read(r Request, numbered bool, open opener) (*Lists, error) {
	l := &Lists{Request: r, open: open}
	err := errors.Join(
		parse(open, "keys", l.Keys, &l.keys, func(file io.Reader, name string) (keys, error) { return readKeys(file, name, numbered) }),
		parse(open, "urls", l.URLs, &l.urls, optout.ParseURLs),
		parse(open, "hosts", l.Hosts, &l.hosts, optout.ParseHosts),
		parse(open, "hashes", l.Hashes, &l.hashes, hashlist.Parse),
	)
	if err != nil || l.Where == "" {
		return l, err
	}
	if err := where.Check(l.Where); err != nil {
		return nil, fmt.Errorf("--where: %w", err)
	}
	return l, nil
}

func parse[T any](open opener, flag, name string, into *T, parser func(io.Reader, string) (T, error)) error {
	if name == "" {
		return nil
	}
	file, err := open(flag, name)
	if err == nil {
		defer file.Close() //nolint:errcheck // only read
		*into, err = parser(file, name)
	}
	if err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	return nil
}

// ExactHashes yields those of the request that may be a download's.
func (l *Lists) ExactHashes(yield func(string) bool) {
	if l.hashes != nil {
		l.hashes.Exact(yield)
	}
}

// NoteKeys takes in the keys that a shard was found to have.
func (l *Lists) NoteKeys(found []string) {
	for _, key := range found {
		l.keys.has(key)
	}
}

// UnknownKeys tells of those that no shard was found to have, or is "".
func (l *Lists) UnknownKeys() string {
	count, example := l.keys.unknown()
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("no row has %d of the %d keys in %s, such as %.80q", count, len(l.keys.entries), l.Keys, example)
}
