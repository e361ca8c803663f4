package main

import (
	"context"
	"errors"
	goflag "flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/worker"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

var update = goflag.Bool("update", false, "rewrite docs/options.md")

func TestMain(m *testing.M) {
	if strings.HasSuffix(os.Args[0], ".test") { // and not the copy that a script runs
		testenv.Enter()
	}
	testscript.Main(m, map[string]func(){program: main})
}

func TestScripts(t *testing.T) {
	testenv.Isolated(t)
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		env.Setenv("GORACE", "atexit_sleep_ms=0")
		return nil
	}, Cmds: map[string]func(*testscript.TestScript, bool, []string){
		// follows TEXT runs the command that ends the line of the last output which has that text.
		"follows": func(ts *testscript.TestScript, _ bool, args []string) {
			hint := regexp.MustCompile(`(?m)` + args[0] + `.*?: (` + program + ` .*)$`).FindStringSubmatch(ts.ReadFile("stdout") + ts.ReadFile("stderr"))
			if hint == nil {
				ts.Fatalf("no command follows %q", args[0])
			}
			ts.Check(ts.Exec("sh", "-c", hint[1]))
		},
		// exits CODE ARGS... runs the program, which must end with that code
		// and, unless it is 0, with one line of error.
		"exits": func(ts *testscript.TestScript, _ bool, args []string) {
			got := "exit status 0"
			if err := ts.Exec(program, args[1:]...); err != nil {
				got = err.Error()
			}
			lines := strings.Count(strings.ReplaceAll(ts.ReadFile("stderr"), program+": "+imaging.Shortfall()+"\n", ""), "\n")
			if got != "exit status "+args[0] || args[0] != "0" && lines != 1 {
				ts.Fatalf("%s, with %d lines of error", got, lines)
			}
		},
	}})
}

func TestCanonical(t *testing.T) {
	for typed, want := range map[string]string{
		"--image-size 64 -q":                       "--image_size=64 --quiet=True --",
		"--skip_reencode True list.txt":            "--skip_reencode=True -- list.txt",
		"--skip_reencode list.txt --timeout=3":     "--skip_reencode=True --timeout=3 -- list.txt",
		"--extract_exif False --noskip_reencode":   "--extract_exif=False --skip_reencode=False --",
		"--no-extract-exif --incremental extend":   "--extract_exif=False --incremental_mode=extend --",
		"--input - --output a=b":                   "--url_list=- --output_folder=a=b --",
		"--slurm_option --exclusive --retries -1":  "--slurm_option=--exclusive --retries=-1 --",
		"--slurm_option --output=x -- --list.txt":  "--slurm_option=--output=x -- --list.txt",
		"--caption_col --image_size 3":             "--caption_col needs a value",
		"--skip_reencode=perhaps":                  "choose from True, False",
		"--imge_size 3":                            "did you mean --image_size?",
		"--world_size 3":                           "though worker has",
		"--url_list a.parquet b.parquet c.parquet": "quote a value",
	} {
		args, err := commands()[0].canonical(strings.Fields(typed))
		if got := strings.Join(args, " "); got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s\n got %s, %v\nwant %s", typed, got, err, want)
		}
	}
}

func FuzzCanonical(f *testing.F) {
	f.Add("--skip-reencode True a --timeout=3")
	f.Fuzz(func(t *testing.T, typed string) {
		cmd := commands()[0]
		once, err := cmd.canonical(strings.Split(typed, " "))
		if err != nil {
			return
		}
		if twice, err := cmd.canonical(once); err != nil || !slices.Equal(once, twice) {
			t.Fatalf("%q, then %q, %v", once, twice, err)
		}
	})
}

func TestEveryHelpFitsOneScreen(t *testing.T) {
	for _, cmd := range commands() {
		var out strings.Builder
		c := &call{command: cmd, screen: &screen{out: &out}}
		c.showHelp([]string{"--help"})
		lines := strings.Split(strings.TrimSpace(out.String()), "\n")
		if len(lines) > 24 || slices.ContainsFunc(lines, func(line string) bool { return len(line) > helpWidth }) {
			t.Errorf("this is over %d by 24:\n%s", helpWidth, &out)
		}
		for _, usual := range usualFlags(cmd.name) {
			if f, ok := cmd.find(usual.name); !ok || f.hidden {
				t.Errorf("%s has no flag --%s", cmd.name, usual.name)
			}
		}
	}
}

// Some hints cannot be followed in a test, as that would ask the root servers or take minutes.
func TestEveryRemedyIsAValidRetryOfItsCause(t *testing.T) {
	config := prepare.DefaultConfig()
	config.MaxMemory = 1 << 30
	config.DNSServers = []string{"127.0.0.1"}
	r := remedies{config: config, carried: func(string) []string { return nil }}
	for _, cause := range []string{
		row.CauseNoScheme, row.CauseTimeout, row.CauseCertExpired, row.CauseDNSFailure, row.CauseTooLarge, row.CauseGuard, row.CauseNoMemory,
		row.CauseTooSlow, row.CauseHostRefuses, row.HTTPCause(429), `<urlopen error hostname 'a' doesn't match either of '*.b', "$c">`,
	} {
		command := r.command(row.Explain(cause).Hint, cause)
		words, err := exec.Command("sh", "-c", `printf '%s\n' `+command).Output()
		if err != nil || command == "" {
			t.Fatalf("%s: %q, %v", cause, command, err)
		}
		c := &call{args: strings.Split(strings.TrimSpace(string(words)), "\n")[1:], screen: newScreen(io.Discard, os.Stderr)}
		args, _ := c.chooseCommand()
		c.command.run = func(context.Context, *call) error {
			changed := config
			causes, _ := option.ParseLists(*c.given["causes"], false)
			if err := c.apply(&changed); err != nil || reflect.DeepEqual(changed, config) || !slices.Equal(causes, []string{cause}) {
				t.Errorf("%s takes %q, and must change an option: %v", command, causes, err)
			}
			return worker.Check(changed)
		}
		if err := c.runCommand(t.Context(), args); err != nil {
			t.Errorf("%s: %v", command, err)
		}
	}
}

func TestNoErrorAdvisesACommandThatMayOverwrite(t *testing.T) {
	full := errors.New("out: no space left; free some, then run the same command again")
	c := &call{screen: &screen{}, resumeHint: "to go on: program resume out"}
	if got := c.advise(full); got.Error() != full.Error() {
		t.Errorf("before any progress: %v", got)
	}
	c.screen.progressed = true
	for err, want := range map[error]string{
		full: "out: no space left; free some, then resume\nto go on: program resume out",
		&distribute.UnfinishedError{Shards: "3", Cause: full}: "out: no space left; free some, then resume\nunfinished: shard 3; to go on: program resume out",
	} {
		if got := c.advise(err); got.Error() != want {
			t.Errorf("got %q", got)
		}
	}
}

func TestProgressLine(t *testing.T) {
	var m meter
	start := time.Now()
	m.read(worker.Progress{Rows: 1000}, start)
	r := m.read(worker.Progress{
		Rows: 5000, Successes: 4500, Total: 1_000_000, NewRows: 4000, NewSuccesses: 3600, Bytes: 400e6, Workers: 1, WaitingFor: "DNS",
	}, start.Add(4*time.Second))
	for width, want := range map[int]string{
		0:  "0%  5,000/~1,000,000 rows  900 img/s  100.0 MB/s  90.0% ok  16m35s left  waiting for DNS",
		79: "0%  5,000/~1,000,000 rows  900 img/s  90.0% ok  16m35s left  waiting for DNS",
		30: "0%  900 img/s  16m35s left",
		1:  "0",
	} {
		if got := r.line(width, ""); got != want {
			t.Errorf("width %d:\n got %s\nwant %s", width, got, want)
		}
	}
	r.WaitingFor, r.WaitingDetail = "a slow host", "cdn.test is paused (HTTP Error 403: Forbidden)"
	if got, want := r.line(79, ""), "0%  900 img/s  waiting: cdn.test is paused (HTTP Error 403: Forbidden)"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOptionsPageIsCurrent(t *testing.T) {
	const path = "../../docs/options.md"
	if *update {
		if err := os.WriteFile(path, []byte(optionsPage()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if page, err := os.ReadFile(path); err != nil || string(page) != optionsPage() {
		t.Errorf("%s is out of date (%v); run go test ./cmd/img2dataset-go -run OptionsPage -update", path, err)
	}
}

func optionsPage() string {
	var page strings.Builder
	page.WriteString(`# Commands and options

<!-- Generated from the code: go test ./cmd/img2dataset-go -run OptionsPage -update -->

Flags take ` + "`_` or `-`" + ` between words. A switch is ` + "`--flag`, `--flag True`, `--flag=False` or `--noflag`" + `.
A list is ` + "`a,b`, `[a,b]` or `'[\"a\",\"b\"]'`; `None`" + ` restores a default. Sizes take units such as
` + "`50MB` and `64MiB`" + `. Results go to standard output, progress and notices to standard error.
` + "`COMMAND --help` shows the usual flags, and `COMMAND --help_all` every one" + `.

| exit code | meaning |
| --- | --- |
| 0 | every shard is done; failed rows are normal |
| 1 | an error, or unfinished shards |
| 2 | wrong usage |
| 128 + n | stopped by signal n, with the finished rows saved |

## Commands
`)
	table := func(flags []flag, mark func(flag) string) {
		page.WriteString("\n| flag | default | meaning |\n| --- | --- | --- |\n")
		for _, f := range flags {
			help := f.help
			if f.choices != nil {
				help += "; one of " + strings.Join(f.choices, ", ")
			}
			fmt.Fprintf(&page, "| `%s`%s | %s | %s |\n", strings.TrimSpace(strings.Join(f.forms(), ", ")+" "+f.value), mark(f), f.initial, help)
		}
	}
	for _, cmd := range commands() {
		fmt.Fprintf(&page, "\n### %s\n\n%s.\n\n    %s %s\n", cmd.name, cmd.summary, program, cmd.usage)
		if flags := slices.DeleteFunc(cmd.shown(), func(f flag) bool { return f.group != commandGroup }); len(flags) > 0 {
			table(flags, func(flag) string { return "" })
		}
	}
	page.WriteString(`
## Options

Options marked ● shape the data. A plan fixes them, and a resume that changes one is refused.
The others only tune a run: they are saved too, and any later command may override them.
`)
	options := option.Declared[prepare.Config]()
	flags := slices.DeleteFunc(commands()[0].shown(), func(f flag) bool { return f.group == commandGroup })
	for len(flags) > 0 {
		end := max(slices.IndexFunc(append(flags, flag{}), func(f flag) bool { return f.group != flags[0].group }), 1)
		fmt.Fprintf(&page, "\n### %s\n", flags[0].group)
		table(flags[:end], func(f flag) string {
			if slices.ContainsFunc(options, func(o configOption) bool { return o.Name == f.name && o.Data }) {
				return " ●"
			}
			return ""
		})
		flags = flags[end:]
	}
	return page.String()
}
