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

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

const (
	choiceFiles = 10
	whereRows   = 4_000_000
)

// duckScript has DuckDB write the rows of a query, and fails unless they are as many as ours.
// A query that sorts gets our limit on memory and our codec, and any other DuckDB's defaults.
const duckScript = `
import duckdb, sys
folder, files, query, rows = sys.argv[1:]
sorts = "order by" in query
db = duckdb.connect(config=dict(memory_limit="512MiB", temp_directory=folder + "/duck") if sorts else {})
db.sql("set enable_progress_bar = false")
for name, path in ("list", files), ("subset", "subset-*.parquet"):
    if name in query:
        db.sql(f"create view {name} as from read_parquet('{folder}/{path}', file_row_number=true, filename=true)")
codec = "zstd" if sorts else "snappy"
written = db.execute(f"copy ({query}) to '{folder}/duck.parquet' (compression {codec})").fetchone()[0]
assert written == int(rows), written
`

// rewriteScript saves a list again as the usual writers do.
const rewriteScript = `
import duckdb, sys, pyarrow.parquet as pq
folder = sys.argv[1]
rows = pq.read_table(folder + "/where.parquet")
pq.write_table(rows, folder + "/where-pyarrow.parquet")
duckdb.sql(f"copy rows to '{folder}/where-duckdb.parquet' (compression zstd)")
`

const chosenColumns = "select list.URL, list.TEXT, list.similarity, list.hash from list "

type choice struct {
	name, query string
	flags       []string
	side        string // that has the saved columns, with its dot
}

func (b *bench) choices() []choice {
	const inOrder = " order by list.filename, list.file_row_number"
	return []choice{
		{"`--unique`", chosenColumns + "qualify row_number() over (partition by URL" + inOrder + ") = 1" + inOrder, []string{"--unique", "URL"}, ""},
		{"`--shuffle`", chosenColumns + "order by random()", []string{"--shuffle"}, ""},
		{"`--join` with a third", "select list.URL, subset.TEXT, subset.similarity, hash from list join subset using (hash)" + inOrder,
			[]string{"--join", filepath.Join(b.dir, "subset-*.parquet"), "--join_on", "hash"}, "table."},
	}
}

func (b *bench) where() error {
	if err := writeParquet(filepath.Join(b.dir, "where.parquet"), listShape{seed: 5, rows: whereRows}); err != nil {
		return err
	}
	if _, err := measure(nil, toolsPython(), "-c", rewriteScript, b.dir); err != nil {
		return err
	}
	for _, list := range []string{"pyarrow", "duckdb"} {
		for _, condition := range []string{"similarity > 0.7", "length(TEXT) > 80"} {
			c := choice{query: chosenColumns + "where " + condition, flags: []string{"--where", condition}}
			ours, theirs, err := b.besideDuckDB("where-"+list+".parquet", c, whereRows)
			if err != nil {
				return err
			}
			b.row(fmt.Sprintf("`--where '%s'`, of 4M rows from %s", condition, list), ours, theirs, "as fast, 256 MiB")
		}
	}
	return nil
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
		ours, theirs, err := b.besideDuckDB("list-*.parquet", c, choiceFiles*parquetRows)
		if err != nil {
			return err
		}
		b.row(c.name+", of 30M rows", fmt.Sprintf("%s (%.0f at 3M)", ours, small.peakSingle), theirs, "300k rows/s, 512 MiB")
	}
	return nil
}

// besideDuckDB runs both in turns, and describes each.
func (b *bench) besideDuckDB(files string, c choice, rows float64) (ours, theirs string, err error) {
	var kept int64
	var duckErr error // it runs out of memory on some
	runs, err := inTurns(b.runs, func() (u usage, err error) {
		u, kept, err = b.chooseFrom(files, c)
		return u, err
	}, func() (u usage, _ error) {
		if duckErr == nil {
			u, duckErr = b.duckDB(files, c, kept)
		}
		return u, nil
	})
	if err != nil {
		return "", "", err
	}
	describe := func(runs []usage) string {
		return fmt.Sprintf("%.0fk rows/s, %.0f MiB", rows/1000/median(runs, wallTime), median(runs, func(u usage) float64 { return u.peakSingle }))
	}
	if duckErr != nil {
		fmt.Fprintln(os.Stderr, duckErr)
		return describe(runs[0]), "DuckDB: failed", nil
	}
	return describe(runs[0]) + ", " + ratio(runs[1], runs[0], wallTime) + " of its speed", "DuckDB: " + describe(runs[1]), nil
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
	m, err := manifest.Parse(saved, plan)
	return u, m.Rows, errors.Join(err, os.RemoveAll(plan))
}

func (b *bench) duckDB(files string, c choice, rows int64) (usage, error) {
	defer os.RemoveAll(filepath.Join(b.dir, "duck"))         //nolint:errcheck // scratch
	defer os.RemoveAll(filepath.Join(b.dir, "duck.parquet")) //nolint:errcheck // scratch
	return measure(nil, toolsPython(), "-c", duckScript, b.dir, files, c.query, strconv.FormatInt(rows, 10))
}

func toolsPython() string { return filepath.Join(testenv.ToolsDir(), "bin", "python") }
