//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/testkit/testenv"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

const choiceFiles = 10

// duckScript has DuckDB write the rows of a query, and fails unless they are as many as ours.
const duckScript = `
import duckdb, sys
folder, query, rows = sys.argv[1:]
db = duckdb.connect(config=dict(memory_limit="512MiB", temp_directory=folder + "/duck"))
db.sql("set enable_progress_bar = false")
for name in "list", "subset":
    db.sql(f"create view {name} as from read_parquet('{folder}/{name}-*.parquet', file_row_number=true, filename=true)")
written = db.execute(f"copy ({query}) to '{folder}/duck.parquet' (compression zstd)").fetchone()[0]
assert written == int(rows), written
`

type choice struct {
	name, query, target string
	flags               []string
	side                string // that has the saved columns, with its dot
}

func (b *bench) choices() []choice {
	const columns, inOrder = "select list.URL, list.TEXT, list.similarity, list.hash from list ", " order by list.filename, list.file_row_number"
	return []choice{
		{"`--where`, keeping a third", columns + "where similarity > 0.6 and length(TEXT) > 30", "1M rows/s",
			[]string{"--where", "similarity > 0.6 and len(TEXT) > 30"}, ""},
		{"`--unique`", columns + "qualify row_number() over (partition by URL" + inOrder + ") = 1" + inOrder, "300k rows/s", []string{"--unique", "URL"}, ""},
		{"`--shuffle`", columns + "order by random()", "300k rows/s", []string{"--shuffle"}, ""},
		{"`--join` with a third", "select list.URL, subset.TEXT, subset.similarity, hash from list join subset using (hash)" + inOrder, "300k rows/s",
			[]string{"--join", filepath.Join(b.dir, "subset-*.parquet"), "--join_on", "hash"}, "table."},
	}
}

func (b *bench) choose() error {
	var writers errgroup.Group
	writers.SetLimit(2)
	for i := range uint64(choiceFiles) {
		for _, name := range []string{"list", "subset"} {
			path := filepath.Join(b.dir, fmt.Sprintf("%s-%d.parquet", name, i))
			writers.Go(func() error {
				return writeParquet(path, listShape{seed: 10 + i, repeats: true, third: name == "subset"})
			})
		}
	}
	if err := writers.Wait(); err != nil {
		return err
	}
	for _, c := range b.choices() {
		small, _, err := b.chooseFrom("list-0.parquet", c)
		if err != nil {
			return err
		}
		large, kept, err := b.chooseFrom("list-*.parquet", c)
		if err != nil {
			return err
		}
		b.row(c.name+", of 30M rows", fmt.Sprintf("%s (%.0f at 3M)", rowsPerSecond(large), small.peakSingle), b.duckDB(c, kept), c.target+", 512 MiB")
	}
	return nil
}

func rowsPerSecond(u usage) string {
	return fmt.Sprintf("%.0fk rows/s, %.0f MiB", choiceFiles*parquetRows/1000/u.wall, u.peakSingle)
}

// chooseFrom also returns how many rows were kept.
func (b *bench) chooseFrom(files string, c choice) (usage, int64, error) {
	plan := filepath.Join(b.dir, "plan")
	if err := os.RemoveAll(plan); err != nil {
		return usage{}, 0, err
	}
	u, err := measure(nil, slices.Concat([]string{
		b.program, "prepare", "--input", filepath.Join(b.dir, files), "--output", plan, "--scratch_dir", b.dir,
		"--url_col", "URL", "--caption_col", c.side + "TEXT", "--save_additional_columns", c.side + "similarity,hash",
	}, c.flags)...)
	if err != nil {
		return u, 0, err
	}
	saved, err := os.ReadFile(filepath.Join(plan, "config.json"))
	if err != nil {
		return u, 0, err
	}
	m, err := prepare.ParseManifest(saved, plan)
	return u, m.Rows, errors.Join(err, os.RemoveAll(plan))
}

func (b *bench) duckDB(c choice, rows int64) string {
	defer os.RemoveAll(filepath.Join(b.dir, "duck"))         //nolint:errcheck // scratch
	defer os.RemoveAll(filepath.Join(b.dir, "duck.parquet")) //nolint:errcheck // scratch
	u, err := measure(nil, filepath.Join(testenv.ToolsDir(), "bin", "python"), "-c", duckScript, b.dir, c.query, strconv.FormatInt(rows, 10))
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return "DuckDB: failed"
	}
	return "DuckDB: " + rowsPerSecond(u)
}
