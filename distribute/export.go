package distribute

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/sources"
	options "github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// ExportConfig returns the config of an Export of these sources that keeps every
// column, and the bytes of every picture. To have pictures made anew, clear
// DisableAllReencoding, and set a ResizeMode if they are to be resized.
func ExportConfig(sources ...string) prepare.Config {
	config := prepare.DefaultConfig()
	config.URLList = sources
	config.SaveAdditionalColumns = []string{"*"}
	config.DisableAllReencoding = true
	config.ResizeMode = "no"
	return config
}

// Export makes a dataset in config.OutputFolder from the sources that config.URLList names:
// the successes of datasets, folders or globs of pictures, webdataset tars, and tables with
// config.ImageCol. It fetches no row's URL. Start config from ExportConfig. Missing shards give an *UnfinishedError.
// With config.Split there is a dataset for each split, in a folder of its name.
func Export(ctx context.Context, config prepare.Config, opts Options) (worker.Progress, error) {
	if err := checkExport(config); err != nil {
		return worker.Progress{}, err
	}
	if options.MakesAllSplits(config) {
		return fillSplits(ctx, config, opts, Export)
	}
	t, err := checkFill(ctx, config, opts)
	if err != nil {
		return worker.Progress{}, err
	}
	config.URLList = slices.Clone(config.URLList)
	for i, source := range config.URLList {
		config.URLList[i], err = storage.Absolute(source) // for workers elsewhere
		if err != nil {
			return worker.Progress{}, err
		}
	}
	t.config = extending(ctx, config)
	list, err := t.openSources(ctx)
	if err != nil {
		return worker.Progress{}, err
	}
	defer list.Close() //nolint:errcheck // only read
	t.config = list.Manifest().Options
	return t.fill(ctx, list)
}

// checkExport refuses the options that an export would otherwise pass over in silence.
func checkExport(c prepare.Config) error {
	switch {
	case len(c.URLList) == 0:
		return errors.New("no source was given to export")
	case c.BBoxCol != "":
		return errors.New("export cannot blur, since boxes are of the original pictures and the stored ones may be cropped; what a download blurred stays so, and its boxes are kept as a column")
	case c.BlockHashes != "" || c.BlockHosts != "" || c.BlockURLs != "":
		return errors.New("block lists act only on downloads; take those samples out with the remove command, before or after the export")
	case c.URLCol != "url" || c.URLTemplate != "" || c.FallbackURLCol != "" || len(c.VerifyHash) > 0:
		return errors.New("export takes URLs and hashes from its sources; leave out --url_col, --url_template, --fallback_url_col and --verify_hash")
	}
	return nil
}

// openSources opens those of an export into the dataset.
func (t target) openSources(ctx context.Context) (*prepare.List, error) {
	parts, err := t.keptParts(ctx)
	if err != nil {
		return nil, err
	}
	list, err := openSources(ctx, t.config, t.begun(ctx, parts), parts, t.opts)
	if err != nil {
		return nil, err
	}
	// Sources that were moved are known by their content, and keep their keys' prefixes.
	m := list.Manifest()
	at := slices.IndexFunc(parts, func(part prepare.Manifest) bool {
		mayBeTakenUp := part.Edition == manifest.CurrentEdition || readsAlike(part, t.config)
		return part.Export != nil && part.Input.First == m.Input.First && mayBeTakenUp
	})
	if at < 0 || slices.Equal(parts[at].Export.KeyPrefixes, m.Export.KeyPrefixes) {
		return list, nil
	}
	_ = list.Close() // it was only read
	return openSources(ctx, t.config, &parts[at], parts, t.opts)
}

// openSources takes up a plan that was begun, or else makes one that follows some parts.
func openSources(ctx context.Context, config prepare.Config, begun *prepare.Manifest, parts []prepare.Manifest, opts Options) (*prepare.List, error) {
	prefixes := sources.KeyPrefixes(ctx, config.URLList, begun, parts)
	hub := storage.NewHub(cmp.Or(begun, &prepare.Manifest{}).Commits, opts.tell)
	rows, config, err := sources.Open(ctx, config, prefixes, hub, opts.tell)
	if err != nil {
		return nil, err
	}
	return prepare.OpenList(ctx, config, prepare.OpenOptions{Begun: begun, Notify: opts.Notify, Datasets: rows})
}

// isExport needs only the first part, as exports and downloads never share a dataset.
func isExport(parts []prepare.Manifest) bool { return len(parts) > 0 && parts[0].Export != nil }
