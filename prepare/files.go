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

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
)

// addInput adds the files that one value of --url_list stands for.
func (l *List) addInput(ctx context.Context, input string) error {
	if input == "-" {
		return l.addPipe(input, func() (*os.File, error) { return os.Stdin, nil })
	}
	info, err := storage.Stat(ctx, input, l.storage)
	if errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(input, "*?[") && !strings.HasPrefix(input, "http") {
		return l.addGlob(ctx, input)
	}
	if err != nil {
		return explainMissing(input, err)
	}
	return l.addFound(ctx, input, info)
}

// addMatch adds what a glob has found. Its name is no pattern, whatever it holds.
func (l *List) addMatch(ctx context.Context, location string) error {
	info, err := storage.Stat(ctx, location, l.storage)
	if err != nil {
		return explainMissing(location, err)
	}
	return l.addFound(ctx, location, info)
}

func explainMissing(location string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if target, linkErr := os.Readlink(location); linkErr == nil {
		return fmt.Errorf("%w, as it is a link to %s; mend or remove the link", err, target)
	}
	return fmt.Errorf("%w; check --url_list", err)
}

func (l *List) addFound(ctx context.Context, location string, info storage.Info) error {
	switch {
	case info.IsDir:
		return l.addFolder(ctx, location)
	case info.Size < 0 && storage.IsLocal(location):
		return l.addPipe(location, func() (*os.File, error) { return os.Open(storage.Join(location, "")) })
	}
	l.sources = append(l.sources, &source{location: location, options: l.storage, info: &info})
	return nil
}

func (l *List) addPipe(location string, open func() (*os.File, error)) error {
	if slices.ContainsFunc(l.sources, func(s *source) bool { return s.location == location }) {
		return fmt.Errorf("--url_list names %s twice, but a pipe can be read only once", location)
	}
	l.sources = append(l.sources, &source{location: location, pipe: newPipe(open), info: &storage.Info{Size: -1}})
	return nil
}

func (l *List) addFile(location string) {
	l.sources = append(l.sources, &source{location: location, options: l.storage})
}

// names returns the files in a folder that are not hidden, in img2dataset's order.
func (l *List) names(ctx context.Context, folder string) ([]string, error) {
	entries, err := l.entries(ctx, folder)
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

func (l *List) entries(ctx context.Context, folder string) ([]storage.Entry, error) {
	if storage.IsHub(folder) {
		entries, err := l.storage.Hub.List(ctx, folder)
		// Hugging Face's own library leaves this description beside the data.
		return slices.DeleteFunc(entries, func(e storage.Entry) bool { return e.Name == "dataset_infos.json" }), err
	}
	store, err := storage.Open(ctx, folder, l.storage)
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

func (l *List) addGlob(ctx context.Context, pattern string) (err error) {
	before := len(l.sources)
	switch {
	case storage.IsLocal(pattern):
		err = l.addLocalGlob(ctx, storage.Join(pattern, ""))
	case storage.IsHub(pattern):
		err = l.addHubGlob(ctx, pattern)
	default:
		err = l.addStoreGlob(ctx, pattern)
	}
	if err == nil && len(l.sources) == before {
		return fmt.Errorf("no file matches %s; check --url_list", pattern)
	}
	return err
}

func (l *List) addHubGlob(ctx context.Context, pattern string) error {
	matches, err := l.storage.Hub.Glob(ctx, pattern)
	if err != nil {
		return err
	}
	slices.Sort(matches)
	for _, match := range matches {
		if err := l.addMatch(ctx, match); err != nil {
			return err
		}
	}
	return nil
}

func (l *List) addStoreGlob(ctx context.Context, pattern string) error {
	folder, last := path.Split(pattern)
	names, err := l.names(ctx, folder)
	for _, name := range names {
		if matches, _ := path.Match(last, name); matches {
			l.addFile(storage.Join(folder, name))
		}
	}
	return err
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

func (l *List) addLocalGlob(ctx context.Context, pattern string) error {
	matches, err := glob(pattern)
	if err != nil {
		return err
	}
	slices.Sort(matches)
	matches = slices.Compact(matches)
	for _, match := range matches {
		if strings.HasPrefix(filepath.Base(match), ".") && !strings.HasPrefix(filepath.Base(pattern), ".") {
			continue
		}
		// Thousands of lists need no look each, but Spark calls folders x.parquet too.
		if table.FormatOf(match) != "" && len(matches) > 256 {
			l.addFile(match)
		} else if err := l.addMatch(ctx, match); err != nil {
			return err
		}
	}
	return nil
}

func (l *List) addFolder(ctx context.Context, folder string) error {
	names, err := l.names(ctx, folder)
	if err != nil {
		return err
	}
	byFormat := map[string][]string{}
	format := table.FormatOf("." + l.config.InputFormat)
	for _, name := range names {
		lower := strings.ToLower(name)
		aside := format == "" && (name[0] == '_' || strings.HasPrefix(lower, "readme") || strings.HasPrefix(lower, "licen"))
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
	chosen := pickFiles(byFormat[format], l.config.InputFormat)
	if len(chosen) == 0 {
		return fmt.Errorf("%s holds no %s file; give --url_list a file, or a glob such as '%s'", folder,
			strings.Replace(l.config.InputFormat, "auto", "txt, csv, tsv, json, jsonl, parquet or arrow", 1), storage.Join(folder, "*/*.parquet"))
	}
	if left := len(byFormat[format]) - len(chosen); left > 0 || l.config.InputFormat == "auto" && len(formats) > 1 {
		l.warnings = append(l.warnings, fmt.Sprintf("%s: only the %d files like %s are read; to read others, name them with --url_list", folder, len(chosen), chosen[0]))
	}
	for _, name := range chosen {
		l.addFile(storage.Join(folder, name))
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
