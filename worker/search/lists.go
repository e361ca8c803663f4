package search

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/where"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table/sidefile"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/hashlist"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/optout"
	"github.com/img2dataset-go/img2dataset-go/worker/likeness"
)

// Lists is a Request with its files read.
type Lists struct {
	Request
	// References are the pictures of SimilarTo, which the caller of Read has to supply. Unread
	// says, if any could not be read, why the dataset may still hold copies of those.
	References *likeness.References
	Unread     string

	files   []*list
	matches matches
	keyCol  string
	// isEarlier says that an earlier release began the search, and noted no matches.
	isEarlier bool
}

// A saved request lies in the record of its pass, and copies of its files in the pass's
// folder. So any worker has them, and they cannot change under a search.
type saved struct {
	What Request `json:"what"`
	// KeyCol is set if any of the dataset's keys were given, and not computed.
	KeyCol string `json:"key_col,omitempty"`
	// Columns has, for each file, the one that its name ends in, or "".
	Columns map[string]string `json:"columns"`
	Unread  string            `json:"unread,omitempty"`
	// Files is an earlier release's, which made no copies: the size and date of each.
	Files map[string]string `json:"files,omitempty"`
}

// referencesFile is in the folder of a pass, so that neither workers nor resume need the sources.
const referencesFile = "similar_to"

// Read checks a request, and reads its files. keyCol is the dataset's --key_col.
func Read(ctx context.Context, r Request, keyCol string) (*Lists, error) {
	if err := r.Check(); err != nil {
		return nil, err
	}
	l := &Lists{Request: r, keyCol: keyCol}
	return l, l.read(ctx, keyCol, func(given Given) (sidefile.File, error) { return sidefile.Local(given.File) })
}

// Save copies the files into the folder of a pass, and returns the request for its record.
func (l *Lists) Save(ctx context.Context, pass *job.State) (json.RawMessage, error) {
	s := saved{What: l.Request, KeyCol: l.keyCol, Columns: map[string]string{}, Unread: l.Unread}
	s.What.SimilarTo = mapNames(l.SimilarTo, storage.Redact)
	save := func(name string, write func(io.Writer) error) error {
		return storage.Write(ctx, pass.Store(), pass.PassFile(name), pass.PassFile(""), write)
	}
	for _, file := range l.files {
		s.Columns[file.File] = file.file.Column
		if err := save(file.copy, func(w io.Writer) error { return file.writeTo(ctx, w) }); err != nil {
			return nil, fmt.Errorf("--%s: %w", file.Flag, err)
		}
	}
	if l.References != nil {
		if err := save(referencesFile, l.References.Save); err != nil {
			return nil, fmt.Errorf("--similar_to: %w", err)
		}
	}
	return json.Marshal(s)
}

// Open reads the request of a pass, and its files. With none it names no row.
func Open(ctx context.Context, state *job.State, pass job.Pass) (*Lists, error) {
	s := saved{What: Request{SkipMoved: true}}
	if pass.Request != nil {
		if err := json.Unmarshal(pass.Request, &s); err != nil {
			return nil, fmt.Errorf("%s: %w; delete it, and run remove again", state.RecordOf(pass), err)
		}
	}
	l := &Lists{Request: s.What, Unread: s.Unread, isEarlier: s.Columns == nil}
	if l.SimilarTo != "" {
		file, err := state.Store().Open(ctx, state.PassFile(referencesFile))
		if err == nil {
			defer file.Close() //nolint:errcheck // only read
			l.References, err = likeness.LoadReferences(file)
		}
		if err != nil {
			return nil, fmt.Errorf("the sketches of --similar_to: %w; run remove again", err)
		}
	}
	err := l.read(ctx, cmp.Or(s.KeyCol, pass.Options.KeyCol), func(given Given) (sidefile.File, error) {
		name, column := given.File, s.Columns[given.File]
		if s.Files == nil {
			open := func(ctx context.Context) (storage.File, error) {
				return state.Store().Open(ctx, state.PassFile(given.copy))
			}
			return sidefile.File{Path: strings.TrimSuffix(name, "#"+column), Column: column, Open: open}, nil
		}
		if info, err := os.Stat(name); err != nil || s.Files[name] != fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano()) {
			return sidefile.File{}, fmt.Errorf("%s is gone or not as it was when remove began", name)
		}
		return sidefile.Local(name)
	})
	if err != nil && l.isEarlier {
		return nil, fmt.Errorf("%w; delete %s, and run remove again", err, state.RecordOf(pass))
	}
	return l, err
}

func (l *Lists) read(ctx context.Context, keyCol string, open func(Given) (sidefile.File, error)) error {
	l.matches = newMatches()
	for _, given := range l.Files() {
		file, err := open(given)
		if err != nil {
			return fmt.Errorf("--%s: %w", given.Flag, err)
		}
		read, err := readList(ctx, given, file, keyCol)
		wasLetPass := l.isEarlier && errors.Is(err, sidefile.ErrEmpty)
		if err != nil && !wasLetPass {
			return fmt.Errorf("--%s: %w", given.Flag, err)
		}
		l.files = append(l.files, read)
	}
	if l.Where == "" {
		return nil
	}
	if err := where.Check(l.Where); err != nil {
		return fmt.Errorf("--where: %w", err)
	}
	return nil
}

// ExactHashes yields those of the request that may be a download's.
func (l *Lists) ExactHashes(yield func(string) bool) {
	for _, file := range l.files {
		for hash := range file.hashes.Exact {
			if !yield(hash) {
				return
			}
		}
	}
}

// A list is one file of a request, read. Only the set of its flag has entries.
type list struct {
	Given
	file    sidefile.File
	example string

	keys   keys
	hashes *hashlist.List
	urls   optout.URLs
	hosts  optout.Hosts
}

func readList(ctx context.Context, given Given, file sidefile.File, keyCol string) (*list, error) {
	l := &list{
		Given: given, file: file,
		keys: keys{entries: map[string]*listedKey{}, numbered: keyCol == ""}, hashes: hashlist.New(), hosts: optout.Hosts{},
	}
	kind, add := keyFile(keyCol), l.keys.add
	switch l.Flag {
	case hashesFlag:
		kind, add = hashlist.File, l.hashes.Add
	case urlsFlag:
		kind, add = optout.URLFile, l.urls.Add
	case hostsFlag:
		kind, add = optout.HostFile, l.hosts.Add
	}
	err := sidefile.Read(ctx, file, kind, func(e sidefile.Entry) error {
		if l.example == "" && kind.Fit(e.Text) > sidefile.Misfit {
			l.example = e.Text
		}
		return add(e)
	})
	l.hashes.Seal()
	l.urls.Seal()
	return l, err
}

// writeTo copies the file as it is.
func (l *list) writeTo(ctx context.Context, w io.Writer) error {
	file, err := l.file.Open(ctx)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	_, err = io.Copy(w, file)
	return err
}

// checksum tells the file again, and nothing of what it says.
func (l *list) checksum(ctx context.Context) (string, error) {
	sum := crc32.NewIEEE()
	_, _ = fmt.Fprintln(sum, l.Flag, l.file.Column) // a hash takes all
	err := l.writeTo(ctx, sum)
	return fmt.Sprintf("%08x", sum.Sum32()), err
}
