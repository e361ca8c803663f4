package search

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/where"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table/sidefile"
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
	matches Matches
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

// Files returns those that the request names. Of two that name a row, the earlier gives the cause.
func (r Request) Files() (files []Given) {
	for _, flag := range []Given{{Flag: keysFlag, File: r.Keys}, {Flag: hashesFlag, File: r.Hashes}, {Flag: urlsFlag, File: r.URLs}, {Flag: hostsFlag, File: r.Hosts}} {
		for i, name := range option.Each(flag.File) {
			files = append(files, Given{Flag: flag.Flag, File: name, copy: strings.TrimSuffix(fmt.Sprint(flag.Flag, "-", i), "-0")})
		}
	}
	return files
}

// Identity is the same for the same flags. No two requests that read a pipe have the same.
func (r Request) Identity() string {
	r.Preview = ""
	r.AllowUnmatched = false
	for _, several := range []*string{&r.Keys, &r.URLs, &r.Hashes, &r.Hosts} {
		names := option.Each(*several)
		for i, name := range names {
			if path, _ := sidefile.Split(name); storage.IsStream(path) {
				return job.NewID()
			}
			names[i], _ = filepath.Abs(name) // failing that, the file will not open either
		}
		*several = option.Several(names...)
	}
	r.SimilarTo = respelled(r.SimilarTo, func(source string) string {
		absolute, _ := storage.Absolute(source) // likewise
		return absolute
	})
	// Without the later fields, it is what earlier releases gave to the passes that they left.
	return strings.Replace(fmt.Sprintf("%#v", r), `, SimilarTo:"", ImageCol:""}`, "}", 1)
}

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
	s.What.SimilarTo = respelled(l.SimilarTo, storage.Redact)
	for _, file := range l.files {
		s.Columns[file.File] = file.file.Column
		if err := saveFile(ctx, pass, file.copy, func(w io.Writer) error { return file.writeTo(ctx, w) }); err != nil {
			return nil, fmt.Errorf("--%s: %w", file.Flag, err)
		}
	}
	if l.References != nil {
		if err := saveFile(ctx, pass, referencesFile, l.References.Save); err != nil {
			return nil, fmt.Errorf("--similar_to: %w", err)
		}
	}
	return json.Marshal(s)
}

// referencesFile is in the folder of a pass, so that neither workers nor resume need the sources.
const referencesFile = "similar_to"

// respelled changes each of several locations.
func respelled(several string, change func(string) string) string {
	locations := option.Each(several)
	for i, location := range locations {
		locations[i] = change(location)
	}
	return option.Several(locations...)
}

func loadReferences(ctx context.Context, pass *job.State) (*likeness.References, error) {
	file, err := pass.Store().Open(ctx, pass.PassFile(referencesFile))
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	return likeness.LoadReferences(file)
}

func saveFile(ctx context.Context, pass *job.State, file string, write func(io.Writer) error) error {
	return storage.Write(ctx, pass.Store(), pass.PassFile(file), pass.PassFile(""), write)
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
		references, err := loadReferences(ctx, state)
		if err != nil {
			return nil, fmt.Errorf("the sketches of --similar_to: %w; run remove again", err)
		}
		l.References = references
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
