package sources

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// isDataset reports whether a location has a stats file or our _job. Trouble in finding out
// counts as yes, so that no dataset passes for mere tars.
func isDataset(ctx context.Context, location, s3Endpoint string) bool {
	store, err := storage.Open(ctx, location, storage.Options{S3Endpoint: s3Endpoint})
	if err != nil { // as on the Hub
		return false
	}
	info, err := store.Stat(ctx, "")
	if err != nil || !info.IsDir {
		return false
	}
	if _, err := store.Stat(ctx, job.Folder); !errors.Is(err, fs.ErrNotExist) {
		return true
	}
	dataset, err := writer.Open(ctx, location, s3Endpoint)
	if err != nil {
		return true
	}
	done, _, err := job.DoneShards(ctx, dataset)
	return err != nil || !done.Empty()
}

// surveyDataset returns the shards of one dataset, in order.
func (s *survey) surveyDataset(ctx context.Context, r run) ([]shard, error) {
	location := s.config.URLList[r.first]
	store, err := storage.Open(ctx, location, storage.Options{S3Endpoint: s.config.S3Endpoint})
	if err != nil {
		return nil, err
	}
	dataset, err := writer.Open(ctx, location, s.config.S3Endpoint)
	if err != nil {
		return nil, err
	}
	state := job.New(store)
	parts, err := state.Parts(ctx)
	if err != nil {
		return nil, err
	}
	done, digits, err := finishedShards(ctx, state, parts, dataset, s.notify)
	if err != nil {
		return nil, err
	}
	shards, failures := make([]shard, done.Len()), make([]error, done.Len())
	var group errgroup.Group
	group.SetLimit(16) // to hide a store's latency
	for i, id := range slices.Collect(done.All()) {
		name := export.Shard{Dataset: r.first, Name: writer.ShardName{ID: id, Digits: digits}}
		shards[i] = shard{Shard: name, dataset: dataset, keyCol: manifest.KeyCol(parts)}
		group.Go(func() error {
			failures[i] = s.inspect(ctx, &shards[i], parts)
			return nil
		})
	}
	_ = group.Wait() // the errors are in failures

	var moved shardset.Set
	for i, err := range failures {
		if errors.Is(err, writer.ErrDataMissing) {
			moved.Add(shards[i].Name.ID)
		} else if err != nil {
			return nil, export.Explain(err, location)
		}
	}
	if !moved.Empty() {
		return nil, fmt.Errorf("%s lacks the data of %s, which was moved away or never saved; move it back, or fetch it again: %s",
			location, moved.Named(), hint.In(store).Command("verify", "--repair"))
	}
	return slices.DeleteFunc(shards, func(s shard) bool { return s.successes == 0 }), nil
}

// finishedShards lists a dataset's shards, and refuses one that is to get more.
func finishedShards(ctx context.Context, state *job.State, parts []manifest.Manifest, dataset *writer.Dataset, notify func(string)) (done shardset.Set, digits int, err error) {
	location := dataset.Location()
	done, digits, err = job.DoneShards(ctx, dataset)
	if err != nil {
		return done, 0, err
	}
	if done.Empty() && len(parts) == 0 {
		return done, 0, fmt.Errorf("%s holds no finished shard (a file like 00000_stats.json); give the folder of a dataset", location)
	}
	missing := state.Expected(ctx, parts, done).Without(done)
	unfinished := missing
	if len(parts) == 0 { // it may be some shards that were picked on purpose
		unfinished, err = state.Traced(ctx)
		if err != nil {
			return done, 0, err
		}
		unfinished = unfinished.Without(done)
	}
	if !unfinished.Empty() && len(parts) > 0 {
		return done, 0, fmt.Errorf("%s is unfinished, as it lacks %s; link the files of its finished shards into a new folder and export that, or finish it: %s",
			location, unfinished.Named(), state.Command("resume"))
	}
	if !unfinished.Empty() {
		return done, 0, fmt.Errorf("%s is unfinished, as it lacks %s; run the command that makes it again, or link the files of its finished shards into a new folder and export that",
			location, unfinished.Named())
	}
	if !missing.Empty() {
		notify(fmt.Sprintf("%s has no trace of %s; the others are exported", location, missing.Named()))
	}
	if putOff, _ := state.PutOff(ctx); !putOff.Empty() { // only for the notice
		notify(fmt.Sprintf("the export lacks what the last pass of %s has yet to add: %s", location, state.SlowHosts(ctx, putOff)))
	}
	return done, digits, export.CheckSettled(ctx, state)
}

// shardData matches the paths of the shards' files within a dataset, and of the folders above them.
var shardData = regexp.MustCompile(`^(\d+(\.\w+|_stats\.json|/[^/]+)?|images(/[^/]+){0,2})$`)

// LinkInto returns a file or folder of a source's shards that is a symbolic link into
// a folder, or "". What cannot be listed is left for the export to report.
func LinkInto(folder, source string) string {
	if !storage.IsLocal(source) || !storage.IsLocal(folder) {
		return ""
	}
	return linkBelow(folder, storage.Join(source, ""), "")
}

func linkBelow(folder, source, within string) string {
	entries, _ := os.ReadDir(filepath.Join(source, within))
	for _, entry := range entries {
		name := filepath.Join(within, entry.Name())
		if entry.Type().IsRegular() || !shardData.MatchString(name) {
			continue
		}
		if entry.Type()&fs.ModeSymlink != 0 && storage.LeadsInto(folder, filepath.Join(source, name)) {
			return name
		}
		if link := linkBelow(folder, source, name); link != "" {
			return link
		}
	}
	return ""
}

// inspect fills in what the files of a shard tell.
func (s *survey) inspect(ctx context.Context, shard *shard, parts []manifest.Manifest) error {
	stats, err := shard.dataset.Stats(ctx, shard.Name.ID, shard.Name.Digits)
	if err != nil {
		return err
	}
	if shardfile.FormatOf(stats.Layout.Format).StatsOnly {
		return fmt.Errorf("%s has the dummy format, which keeps no pictures; download it again in another --output_format", shard.dataset.Location())
	}
	if stats.Successes == 0 {
		return nil
	}
	stored, err := shard.dataset.Read(ctx, shard.Name, false)
	if err != nil {
		return err
	}
	defer stored.Close() //nolint:errcheck // only read
	shard.State = export.StateOf(stored.Stats)
	shard.successes = int64(stored.Stats.Successes)
	shard.form = s.formOf(stored)
	if at := manifest.PartOf(parts, shard.Name.ID); at >= 0 && !shardfile.ByImg2dataset(stats) {
		shard.part = &parts[at]
	}
	return stored.FindData()
}

func (s *survey) formOf(stored *writer.Stored) *form {
	layout := stored.Layout
	layout.RowsPerShard = 0
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, known := range s.shared {
		if known.layout == layout && known.schema.Equal(stored.Schema) {
			return known
		}
	}
	f := &form{
		layout: layout, schema: stored.Schema, hasGroups: layout.GroupRows,
		hasSeveralFormats: layout.KeepExtension && !shardfile.FormatOf(layout.Format).OneName,
	}
	s.shared = append(s.shared, f)
	return f
}

// withShard has a shard open for a while. If that is damaged, its error says what to do.
func withShard(ctx context.Context, dataset *writer.Dataset, name writer.ShardName, use func(*writer.Stored) error) error {
	stored, err := dataset.Read(ctx, name, false)
	if err == nil {
		defer stored.Close() //nolint:errcheck // only read
		err = use(stored)
	}
	return export.Explain(err, dataset.Location())
}

func (s *scan) readStored(ctx context.Context, stored *writer.Stored) error {
	if export.StateOf(stored.Stats) != s.shard.State {
		return export.Changed(s.shard.dataset.Location(), s.shard.Name)
	}
	if err := stored.CheckMetadata(); err != nil {
		return err
	}
	for record, err := range stored.Records {
		if err != nil {
			return err
		}
		outcomes := make([]writer.Outcome, record.NumRows())
		if err := s.readOutcomes(ctx, stored, outcomes); err != nil {
			return err
		}
		if err := s.sendBatch(record.Columns(), outcomes); err != nil {
			return err
		}
	}
	return nil
}

// readOutcomes reads those of the next batch, and decodes the pictures that lack a column.
func (s *scan) readOutcomes(ctx context.Context, stored *writer.Stored, outcomes []writer.Outcome) (err error) {
	var decoding errgroup.Group
	decoding.SetLimit(2 * runtime.GOMAXPROCS(0))
	defer func() { err = cmp.Or(err, decoding.Wait()) }()
	for i := range outcomes {
		outcomes[i], err = stored.Outcome(s.first + i)
		if err != nil {
			return err
		}
		if !s.mustDecode(&outcomes[i]) {
			continue
		}
		whole, err := stored.OutcomeWithImage(s.first + i)
		if err != nil {
			return err
		}
		picture := bytes.Clone(whole.Image)
		decoding.Go(func() error { return s.decode(ctx, &outcomes[i], picture) })
	}
	return nil
}
