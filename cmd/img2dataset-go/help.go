package main

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/img2dataset-go/img2dataset-go/internal/system/version"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

const helpWidth = 80

const mainHelp = program + ` turns lists of image URLs into training datasets.

Usage:
  ` + program + ` COMMAND [flags]
  ` + program + ` --url_list LIST [flags]    img2dataset's own command line

Commands:
{{range .}}  {{printf "%-11s" .Name}} {{wrap .Usage 14}}
{{end}}
Example:
  ` + program + ` download --url_list urls.txt --output_folder images

See ` + program + ` COMMAND --help. Flags take _ or - between words.
`

const commandHelp = `{{.Usage}}.

Usage:
  ` + program + ` {{.UsageText}}

Example:
  ` + program + ` {{.Description}}
{{$group := ""}}{{range .VisibleFlags}}{{if ne .Category $group}}{{$group = .Category}}
{{$group}}:
{{end}}  {{.Synopsis}}
      {{wrap .Usage 6}}
{{end}}`

func writeHelp(out io.Writer, template string, data any) {
	cli.HelpPrinterCustom(out, template, data, map[string]any{"wrapAt": func() int { return helpWidth }})
}

func writeMainHelp(out io.Writer) {
	var all []*cli.Command
	for _, cmd := range commands() {
		all = append(all, cmd.forHelp())
	}
	writeHelp(out, mainHelp, all)
}

// A helpFlag is a flag with the line that heads its help.
type helpFlag struct {
	*cli.GenericFlag
	Synopsis string
}

func (cmd command) forHelp() *cli.Command {
	described := &cli.Command{Name: cmd.name, Usage: cmd.summary, UsageText: cmd.usage, Description: cmd.example}
	for _, f := range cmd.shown() {
		usage := f.help
		if f.choices != nil {
			usage += "; one of " + strings.Join(f.choices, ", ")
		}
		if f.initial != "" {
			usage += " (default: " + f.initial + ")"
		}
		described.Flags = append(described.Flags, helpFlag{
			GenericFlag: &cli.GenericFlag{Name: f.name, Category: f.group, Usage: usage},
			Synopsis:    strings.TrimSpace(strings.Join(f.forms(), ", ") + " " + f.value),
		})
	}
	return described
}

func (cmd command) shown() []flag {
	return slices.DeleteFunc(slices.Clone(cmd.flags), func(f flag) bool { return f.hidden })
}

// forms returns the ways to type the flag.
func (f flag) forms() []string {
	forms := []string{"--" + f.name}
	for _, alias := range f.aliases {
		forms = append(forms, "--"[:min(len(alias), 2)]+alias)
	}
	return forms
}

func showVersion(_ context.Context, c *call) error {
	fmt.Fprintf(c.screen.out, "%s %s (%s, %s/%s)\ncodecs: %s\n",
		program, version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH, imaging.Codecs())
	return nil
}

// A usualFlag is a flag's line in the short help.
type usualFlag struct{ name, help string }

// usualFlags returns those of a command whose whole help would not fit a screen.
func usualFlags(command string) []usualFlag {
	var (
		list     = usualFlag{"url_list", "a file, folder, glob, or hf://, s3://, https:// URL"}
		urls     = usualFlag{"url_col", "the column of URLs"}
		captions = usualFlag{"caption_col", "the column of captions"}
		columns  = usualFlag{"save_additional_columns", "more columns to keep, as a,b"}
		where    = usualFlag{"where", "keep the rows that meet a condition"}
		folder   = usualFlag{"output_folder", "the dataset"}
		format   = usualFlag{"output_format", "also files, parquet, tfrecord, ..."}
		size     = usualFlag{"image_size", "the side of the pictures"}
		mode     = usualFlag{"resize_mode", "also keep_ratio, bucket, no, ..."}
		timeout  = usualFlag{"timeout", "how long to wait for a server"}
		cluster  = usualFlag{"distributor", "also slurm, ssh, pyspark, ray"}
		shards   = usualFlag{"range", "only these shards, as 0-100"}
		plan     = usualFlag{"input", "the folder that prepare wrote"}
		header   = usualFlag{"header", "a request header; never saved, so give it again"}
		detach   = usualFlag{"detach", "on Slurm, leave the work to a job and return"}
	)
	return map[string][]usualFlag{
		"download": {list, urls, captions, columns, where, folder, format, size, mode, timeout, cluster},
		"estimate": {list, urls, where, format, size, mode, {"rows", "rows to fetch"}, {"json", "print a JSON object"}},
		"prepare":  {list, urls, captions, columns, where, {"output", "the plan"}, format, size, mode, {"number_sample_per_shard", "rows in a shard"}},
		"worker":   {plan, folder, shards, {"rank", "this worker's number, or auto"}, {"world_size", "the number of ranks"}, timeout, {"spool_dir", "a folder on the node for unfinished shards"}},
		"launch": {plan, folder, cluster, shards, {"slurm_jobs", "tasks, or a range such as 2-64"}, {"slurm_cpus", "CPUs for each"},
			{"ssh_hosts", "a file of hosts, or node[01-16]"}, detach, {"dry_run", "print the scripts, and start nothing"}},
		"resume": {shards, {"url_list", "the new place of a list that was moved"}, header, {"distributor", "go on elsewhere: local, slurm, ssh"}, detach},
		"retry":  {{"causes", "parts of the messages to take, or all"}, timeout, {"host_rate", "the most requests a second to each host"}, header, cluster, shards},
		"verify": {{"repair", "fetch bad shards again"}, {"skip_moved", "pass shards whose data was moved away"}, shards},
		"remove": {{"keys", "the rows with these keys, one a line"}, {"urls", "with these URLs"}, {"hosts", "of these hosts"}, {"hashes", "the pictures with these hashes"},
			{"where", "the rows that meet a condition"}, {"max_repeats", "pictures that are there more often, as placeholders"}, {"duplicates", "keep one of exact or similar pictures"},
			{"scrub", "blank their metadata too"}, {"dry_run", "count, and change nothing"}},
		"export": {{"output_folder", "the new dataset"}, {"image_col", "the column of a table that holds its pictures"}, where, {"unique", "keep one of the rows equal in these columns"}, {"shuffle", "put the samples in random order"},
			{"image_size", "resize; without it the bytes are kept"}, {"split", "several datasets, as train=0.98,val=0.02"}, format, {"number_sample_per_shard", "samples in a shard"}, cluster},
	}[command]
}

// writeShortHelp reports false, and writes nothing, for a command that has only the whole help.
func (cmd command) writeShortHelp(out io.Writer) bool {
	usual := usualFlags(cmd.name)
	if usual == nil {
		return false
	}
	fmt.Fprintf(out, "%s.\n\nUsage:\n%s\n\nExample:\n", cmd.summary, wrappedCommand(cmd.usage))
	for _, example := range append(cmd.simpler, cmd.example) {
		fmt.Fprintln(out, wrappedCommand(example))
	}
	fmt.Fprintln(out, "\nUsual flags:")
	for _, line := range usual {
		f, _ := cmd.find(line.name)
		help := line.help
		// resume takes what was saved, and export keeps the size.
		keepsSize := cmd.name == "export" && f.name == "image_size"
		if f.initial != "" && cmd.name != "resume" && !keepsSize {
			help = withDefault(f, help)
		}
		fmt.Fprintf(out, "  %-24s  %s\n", strings.TrimSpace("--"+f.name+" "+f.value), help)
	}
	fmt.Fprintf(out, "\nAll %d flags: %s %s --help_all\n", len(cmd.shown()), program, cmd.name)
	return true
}

func withDefault(f flag, help string) string {
	if others, isChoice := strings.CutPrefix(help, "also "); isChoice {
		return f.initial + " (default), " + others
	}
	return help + " (default: " + f.initial + ")"
}

// wrappedCommand breaks a long one before a flag, as a shell allows.
func wrappedCommand(args string) string {
	lines := []string{"  " + program}
	for i, piece := range strings.Split(args, " --") {
		if i > 0 {
			piece = "--" + piece
		}
		if len(lines[len(lines)-1])+len(piece)+len(`  \`) > helpWidth {
			lines = append(lines, "   ")
		}
		lines[len(lines)-1] += " " + piece
	}
	return strings.Join(lines, " \\\n")
}
