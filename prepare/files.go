package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
)

// findFiles finds those of --url_list, and of each --join.
func (l *List) findFiles(ctx context.Context) (err error) {
	if l.datasets != nil {
		l.files = []*listFile{datasetsFile(l.datasets)}
	} else {
		l.files, err = l.filesOf(ctx, l.config.InputFormat, l.config.URLList...)
	}
	if err != nil {
		return err
	}
	for _, input := range option.Each(l.config.Join) {
		files, err := l.filesOf(ctx, "auto", input)
		if err != nil {
			return fmt.Errorf("--join: %w", err)
		}
		l.joined = append(l.joined, &join{side: side{files: files}})
	}
	return nil
}

// filesOf returns the files that some paths, folders and globs stand for.
func (l *List) filesOf(ctx context.Context, format string, inputs ...string) ([]*listFile, error) {
	f := &finder{storage: l.storage, format: format, warn: l.warn}
	for _, input := range inputs {
		if err := f.addInput(ctx, input); err != nil {
			return nil, err
		}
	}
	return f.files, nil
}

// A finder collects the files of one flag.
type finder struct {
	storage storage.Options
	format  string // as --input_format
	warn    func(format string, args ...any)
	files   []*listFile
}

func (f *finder) addInput(ctx context.Context, input string) error {
	if input == "-" {
		return f.addPipe(input, func() (*os.File, error) { return os.Stdin, nil })
	}
	return f.add(ctx, input, strings.ContainsAny(input, "*?[") && !strings.HasPrefix(input, "http"))
}

func (f *finder) add(ctx context.Context, location string, mayBePattern bool) error {
	info, err := storage.Stat(ctx, location, f.storage)
	switch {
	case errors.Is(err, fs.ErrNotExist) && mayBePattern:
		return f.addGlob(ctx, location)
	case errors.Is(err, fs.ErrNotExist):
		if target, linkErr := os.Readlink(location); linkErr == nil {
			return fmt.Errorf("%w, as it is a link to %s; mend or remove the link", err, target)
		}
		return fmt.Errorf("%w; check --url_list", err)
	case err != nil:
		return err
	case info.IsDir:
		return f.addFolder(ctx, location)
	case info.Size < 0 && storage.IsLocal(location):
		return f.addPipe(location, func() (*os.File, error) { return os.Open(storage.Join(location, "")) })
	}
	f.addFile(location, &info)
	return nil
}

func (f *finder) addPipe(location string, open func() (*os.File, error)) error {
	if slices.ContainsFunc(f.files, func(s *listFile) bool { return s.location == location }) {
		return fmt.Errorf("--url_list names %s twice, but a pipe can be read only once", location)
	}
	p := &pipe{opener: open, closed: make(chan struct{})}
	f.files = append(f.files, &listFile{location: location, pipe: p, info: &storage.Info{Size: -1}})
	return nil
}

// addFile takes a nil info for a file that nobody has looked at.
func (f *finder) addFile(location string, info *storage.Info) {
	f.files = append(f.files, &listFile{location: location, options: f.storage, info: info})
}

// names returns the files in a folder that are not hidden, in img2dataset's order.
func (f *finder) names(ctx context.Context, folder string) ([]string, error) {
	entries, err := f.entries(ctx, folder)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if !entry.IsDir && !strings.HasPrefix(entry.Name, ".") {
			names = append(names, entry.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}

func (f *finder) entries(ctx context.Context, folder string) ([]storage.Entry, error) {
	if storage.IsHub(folder) {
		entries, err := f.storage.Hub.List(ctx, folder)
		// Hugging Face's own library leaves this description beside the data.
		return slices.DeleteFunc(entries, func(e storage.Entry) bool { return e.Name == "dataset_infos.json" }), err
	}
	store, err := storage.Open(ctx, folder, f.storage)
	if err != nil {
		return nil, err
	}
	var entries []storage.Entry
	for entry, err := range store.List(ctx, "") {
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (f *finder) addGlob(ctx context.Context, pattern string) error {
	matches, err := f.matches(ctx, pattern)
	if err != nil {
		return err
	}
	slices.Sort(matches)
	matches = slices.Compact(matches)
	before, isLocal := len(f.files), storage.IsLocal(pattern)
	for _, match := range matches {
		isHidden := strings.HasPrefix(filepath.Base(match), ".") && !strings.HasPrefix(filepath.Base(pattern), ".")
		switch {
		case isLocal && isHidden:
		case isLocal && table.FormatOf(match) != "" && len(matches) > 256:
			f.addFile(match, nil) // thousands of lists need no look each, but Spark calls folders x.parquet too
		case !isLocal && !storage.IsHub(pattern):
			f.addFile(match, nil)
		default:
			if err := f.add(ctx, match, false); err != nil {
				return err
			}
		}
	}
	if len(f.files) == before {
		return fmt.Errorf("no file matches %s; check --url_list", pattern)
	}
	return nil
}

func (f *finder) matches(ctx context.Context, pattern string) (matches []string, err error) {
	switch {
	case storage.IsLocal(pattern):
		return glob(storage.Join(pattern, ""))
	case storage.IsHub(pattern):
		return f.storage.Hub.Glob(ctx, pattern)
	}
	folder, last := path.Split(pattern)
	names, err := f.names(ctx, folder)
	for _, name := range names {
		if isMatch, _ := path.Match(last, name); isMatch {
			matches = append(matches, storage.Join(folder, name))
		}
	}
	return matches, err
}

// glob is filepath.Glob in which a part ** stands for any number of folders.
// A malformed pattern matches nothing.
func glob(pattern string) ([]string, error) {
	before, after, deep := strings.Cut("/"+pattern, "/**/")
	if !deep {
		matches, _ := filepath.Glob(pattern)
		return matches, nil
	}
	var matches []string
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)
	roots, _ := filepath.Glob(cmp.Or(strings.TrimPrefix(before, "/"), "."))
	for _, root := range roots {
		err := filepath.WalkDir(root+"/", func(folder string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				return err
			}
			if folder != root+"/" && strings.HasPrefix(entry.Name(), ".") {
				return fs.SkipDir
			}
			found, err := glob(filepath.Join(literal.Replace(folder), after))
			matches = append(matches, found...)
			return err
		})
		if err != nil && !errors.Is(err, syscall.ENOTDIR) {
			return nil, fmt.Errorf("cannot search %s: %w", pattern, err)
		}
	}
	return matches, nil
}

func (f *finder) addFolder(ctx context.Context, folder string) error {
	names, err := f.names(ctx, folder)
	if err != nil {
		return err
	}
	byFormat := map[string][]string{}
	format := table.FormatOf("." + f.format)
	for _, name := range names {
		lower := strings.ToLower(name)
		isNote := name[0] == '_' || strings.HasPrefix(lower, "readme") || strings.HasPrefix(lower, "licen")
		aside := format == "" && isNote
		if found := table.FormatOf(name); found != "" && !aside {
			byFormat[found] = append(byFormat[found], name)
		}
	}
	formats := slices.Sorted(maps.Keys(byFormat))
	switch {
	case format != "":
	case byFormat["parquet"] != nil: // beside which text files are notes
		format = "parquet"
	case byFormat["arrow"] != nil:
		format = "arrow"
	case len(formats) == 1:
		format = formats[0]
	case len(formats) > 1:
		return fmt.Errorf("%s holds lists of several formats (%s); pick one with --input_format", folder, strings.Join(formats, ", "))
	}
	chosen := pickFiles(byFormat[format], f.format)
	if len(chosen) == 0 {
		return fmt.Errorf("%s holds no %s file; give --url_list a file, or a glob such as '%s'", folder,
			strings.Replace(f.format, "auto", "txt, csv, tsv, json, jsonl, parquet or arrow", 1), storage.Join(folder, "*/*.parquet"))
	}
	leavesFormats := f.format == "auto" && len(formats) > 1
	if leavesFormats || len(chosen) < len(byFormat[format]) {
		f.warn("%s: only the %d files like %s are read; to read others, name them with --url_list", folder, len(chosen), chosen[0])
	}
	for _, name := range chosen {
		f.addFile(storage.Join(folder, name), nil)
	}
	return nil
}

// pickFiles chooses among sorted names of one format. Where img2dataset would
// find files by the extension, it takes the same, so that shards number alike.
func pickFiles(names []string, extension string) []string {
	exact := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasSuffix(name, "."+extension) })
	if len(exact) > 0 {
		return exact
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, twice := slices.BinarySearch(names, table.Uncompressed(name))
		return twice && table.Uncompressed(name) != name
	})
}
