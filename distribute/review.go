package distribute

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/catalog"
	options "github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A new job's list is reviewed for likely mistakes before anything is written.

// review is for a download. One that goes on with a part of the dataset has been reviewed.
func (t target) review(ctx context.Context, list *prepare.List, parts []prepare.Manifest) error {
	if slices.ContainsFunc(parts, func(part prepare.Manifest) bool { return len(list.Manifest().Differences(part)) == 0 }) {
		return nil
	}
	if err := list.CheckURLs(ctx, t.opts.Notify); err != nil {
		return err
	}
	warnOfCaptions(list, t.config, t.opts, "download", storage.Join(t.location, job.Folder), t.location)
	return nil
}

// reviewForPlan lets paths pass, as a worker may yet be given --allow_local_files.
func reviewForPlan(ctx context.Context, list *prepare.List, config prepare.Config, location string, opts Options) error {
	if begun := begunAt(ctx, config, location); begun != nil && len(list.Manifest().Differences(*begun)) == 0 {
		return nil
	}
	err := list.CheckURLs(ctx, opts.Notify)
	if mistake, ok := errors.AsType[*hint.FlagError](err); ok && mistake.Name == "allow_local_files" {
		opts.notify("%v to the workers", err)
	} else if err != nil {
		return err
	}
	location, err = storage.Absolute(location)
	if err == nil {
		warnOfCaptions(list, config, opts, "prepare", location, location)
	}
	return err
}

// warnOfCaptions takes the command that makes output, and the folder of its config.json.
func warnOfCaptions(list *prepare.List, config prepare.Config, opts Options, command, saved, output string) {
	names := []string{"caption", "captions", "text", "txt", "alt", "alt_text", "alttext", "description", "prompt"}
	unused := list.UnusedColumns()
	at := slices.IndexFunc(unused, func(name string) bool { return slices.Contains(names, strings.ToLower(name)) })
	if config.CaptionCol != "" || config.LabelCol != "" || at < 0 {
		return
	}
	warning := &hint.FlagError{
		Problem: fmt.Sprintf("the list has a column %q, but no captions are saved; to save them", unused[at]),
		Name:    "caption_col", Value: unused[at],
	}
	// To start over would lose the earlier lists, or need what is not saved. A dry run saves nothing.
	needsUnsaved := len(config.Header) > 0 || len(options.SecretURLs(config)) > 0 || slices.ContainsFunc(config.URLList, storage.IsStream)
	if config.IncrementalMode == "extend" || needsUnsaved || opts.DryRun != nil {
		opts.notify("%v", warning)
		return
	}
	args := slices.Concat([]string{command, "--config", storage.Join(saved, "config.json"), "--output", output}, warning.Flag(), []string{"--incremental_mode", "overwrite"})
	if config.S3Endpoint != "" {
		args = append(args, "--s3_endpoint", config.S3Endpoint)
	}
	opts.notify("%s, stop and start over: %s", warning.Problem, hint.Command(args...))
}

// warnOfOtherColumns holds a list that extends the dataset against the dataset's first
// shard. A shard that cannot be read is no reason to stop.
func (t target) warnOfOtherColumns(ctx context.Context, list *prepare.List, first writer.ShardName) {
	stored, err := t.dataset.Read(ctx, first, false)
	if err != nil {
		return
	}
	defer stored.Close() //nolint:errcheck // only read
	had, brings := listColumns(stored.Schema), listColumns(list.Schema())
	var differences []string
	for name, typ := range had {
		if other, ok := brings[name]; !ok {
			differences = append(differences, fmt.Sprintf("lacks %q", name))
		} else if typ.ID() != other.ID() {
			differences = append(differences, fmt.Sprintf("has %q as %s and not %s", name, other.Name(), typ.Name()))
		}
	}
	for name := range brings {
		if had[name] == nil {
			differences = append(differences, fmt.Sprintf("adds %q", name))
		}
	}
	if len(differences) > 0 {
		slices.Sort(differences)
		t.opts.notify("this extension has other columns than the dataset: it %s; a loader must allow for both", strings.Join(differences, ", "))
	}
}

// listColumns leaves out those that every shard has or that only workers see.
func listColumns(schema *arrow.Schema) map[string]arrow.DataType {
	columns := map[string]arrow.DataType{}
	for _, field := range schema.Fields() {
		if field.Name != row.KeyColumn && !slices.Contains(row.Hashes(), field.Name) && !strings.HasPrefix(field.Name, export.Prefix) {
			columns[field.Name] = coltype.InDataset(field.Type)
		}
	}
	return columns
}

// suggestExport adds the way out to the error of a list that holds pictures, and not their URLs.
func suggestExport(ctx context.Context, config prepare.Config, err error) error {
	_, hasWayOut := errors.AsType[*hint.FlagError](err)
	if hasWayOut || strings.Contains(err.Error(), hint.Command("export")) {
		return err
	}
	imageCol, holdsPictures := catalog.Glance(ctx, config)
	if !holdsPictures {
		return err
	}
	args := []string{"export", storage.Redact(config.URLList[0]), "--output_folder", config.OutputFolder}
	if imageCol != "" {
		args = append(args, "--image_col", imageCol)
	}
	if config.S3Endpoint != "" {
		args = append(args, "--s3_endpoint", config.S3Endpoint)
	}
	return fmt.Errorf("%w\nIt holds pictures itself. To make a dataset of those, run: %s", err, hint.Command(args...))
}
