package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A Split is one of the datasets that --split has made under a folder. That folder has no
// record of its own: each of them knows all the names.
type Split struct {
	Name string
	Job  *State
	// Pass began it, or is overwriting it.
	Pass
}

// Splits returns those that were begun under this folder, in the order of --split. A dataset has none.
func (s *State) Splits(ctx context.Context) (splits []Split, err error) {
	if _, err := s.store.Stat(ctx, Folder); !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for entry, err := range s.store.List(ctx, "") {
		if err != nil {
			return nil, err
		}
		if !entry.IsDir || !config.IsSplitName(entry.Name) {
			continue
		}
		state, err := Open(ctx, storage.Join(s.store.Location(""), entry.Name), storage.GivenEndpoint(s.store))
		if err != nil {
			return nil, err
		}
		pass, _ := state.firstPass(ctx) // what cannot be read may be anybody's
		if pass.Options.OnlySplit == entry.Name {
			splits = append(splits, Split{entry.Name, state, pass})
		}
	}
	slices.SortFunc(splits, func(a, b Split) int {
		return cmp.Or(cmp.Compare(config.SplitPlace(a.Options), config.SplitPlace(b.Options)), cmp.Compare(a.Name, b.Name))
	})
	return splits, nil
}

// firstPass is zero for a folder with no record.
func (s *State) firstPass(ctx context.Context) (Pass, error) {
	overwrite, err := s.Overwrite(ctx)
	if overwrite != nil {
		return *overwrite, nil
	}
	parts, partsErr := s.Parts(ctx)
	if len(parts) == 0 {
		return Pass{}, cmp.Or(err, partsErr)
	}
	return s.Fill(ctx, parts[0])
}

// CheckAlike refuses splits that one command did not make, and that may therefore share samples.
func CheckAlike(splits []Split) error {
	first := splits[0].Options
	for _, split := range splits[1:] {
		options := split.Options
		options.OnlySplit = first.OnlySplit
		if differences := options.DataDifferences(first); len(differences) > 0 {
			return fmt.Errorf("%s and %s were not made by one command, as %s; make all splits anew with --incremental_mode overwrite",
				splits[0].Job.store.Location(""), split.Job.store.Location(""), strings.Join(differences, "; "))
		}
	}
	return nil
}

// CheckNoSplits refuses a folder of splits where one dataset is wanted.
func (s *State) CheckNoSplits(ctx context.Context) error {
	splits, err := s.Splits(ctx)
	if len(splits) == 0 {
		return err
	}
	var locations []string
	for _, split := range splits {
		locations = append(locations, split.Job.store.Location(""))
	}
	return fmt.Errorf("%s holds the datasets of --split, and is none itself; give each in turn: %s", s.store.Location(""), strings.Join(locations, ", "))
}
