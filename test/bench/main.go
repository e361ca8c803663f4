//go:build linux

// Command bench measures the program, the codec's floor and, if given,
// img2dataset, side by side on the stand-in web. scripts/bench builds it and
// runs it in namespaces of its own; docs/performance.md describes the method.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
)

type bench struct {
	program, peer string
	images, whole string
	dir           string
	runs          int
	crawlRows     int
	webNames      regexp.Regexp

	recipe recipe // of the measurement under way
	web    *web
	table  *tabwriter.Writer
}

// jpegs is the size of the main set of pictures.
const jpegs = 1000

type measurement struct {
	name string
	run  func(*bench) error
}

func measurements() []measurement {
	// Each list is long enough to outweigh the peer's start-up, which varies by seconds.
	return []measurement{
		{"jpeg", workload{"jpeg", jpegs, 6000, toJPEG, "4.5"}.measure},
		{"laion", workload{"jpeg", jpegs, 6000, laion, "5"}.measure},
		{"datacomp", workload{"jpeg", jpegs, 6000, dataComp, "4.3"}.measure},
		{"formats", workload{"formats", 500, 6000, toJPEG, "3.7"}.measure},
		{"avif", workload{"avif", 20, 3000, toJPEG, "3"}.measure},
		{"png", workload{"png", 100, 5000, toJPEG, "3.5"}.measure},
		{"webp", workload{"webp", 100, 5000, toJPEG, "2.5"}.measure},
		{"to_webp", workload{"jpeg", jpegs, 2000, toWebP, "2"}.measure},
		{"to_png", workload{"jpeg", jpegs, 3000, toPNG, ""}.measure},
		{"mixed", workload{"mixed", 200, 4000, toJPEG, "2"}.measure},
		{"large", workload{"large", 10, 400, toJPEG, "3"}.measure},
		{"crawl", (*bench).crawl},
		{"decayed", (*bench).decayed},
		{"webs", (*bench).webs},
		{"hashes", (*bench).hashes}, {"similar", (*bench).similar},
		{"start", (*bench).start}, {"prepare", (*bench).prepare}, {"where", (*bench).where}, {"choose", (*bench).choose}, {"memory", (*bench).memory},
		{"status", (*bench).status}, {"resolver", (*bench).resolver}, {"supervisor", (*bench).supervisor},
		{"claims", (*bench).claims}, {"requests", (*bench).requests},
		{"export", (*bench).export}, {"convert", (*bench).convert},
		{"filter", (*bench).filter}, {"cores", (*bench).cores},
	}
}

func main() {
	var names []string
	for _, m := range measurements() {
		names = append(names, m.name)
	}
	b := &bench{recipe: toJPEG, table: tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)}
	flag.StringVar(&b.program, "program", "bin/img2dataset-go", "the program to measure")
	flag.StringVar(&b.peer, "peer", "", "the `command` of an installed img2dataset, to measure beside it")
	flag.StringVar(&b.images, "images", "", "a `folder` of photographs; the default is the system's wallpapers")
	flag.StringVar(&b.whole, "web_photos", "", "a `folder` of photographs from the web, which the sets of about 500x375 then take whole")
	flag.StringVar(&b.dir, "work", "", "a `folder` that keeps the cut pictures between runs; the default is a temporary one")
	flag.IntVar(&b.runs, "runs", 5, "how many turns each tool gets")
	flag.IntVar(&b.crawlRows, "crawl_rows", 20_000, "rows in the crawl")
	flag.TextVar(&b.webNames, "webs", regexp.MustCompile("."), "a `regexp` that picks the cases of webs by name")
	only := flag.String("only", strings.Join(names, ","), "the measurements to make")
	flag.Parse()
	for name := range strings.SplitSeq(*only, ",") {
		if !slices.Contains(names, name) {
			fmt.Fprintf(os.Stderr, "bench: unknown measurement %q; choose from %s\n", name, strings.Join(names, ", "))
			os.Exit(2)
		}
	}
	if err := b.run(strings.Split(*only, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(only []string) (err error) {
	if b.dir == "" {
		b.dir, err = os.MkdirTemp("", "img2dataset-go-bench-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(b.dir) //nolint:errcheck // a temporary folder
	}
	b.web, err = startWeb(b.dir)
	if err != nil {
		return err
	}
	defer func() { b.web.Close() }() // whichever runs by then
	defer b.table.Flush()            //nolint:errcheck // to the terminal
	b.row("work", "img2dataset-go", "img2dataset", "target")
	b.row("---", "---", "---", "---")
	for _, m := range measurements() {
		if slices.Contains(only, m.name) {
			if err := m.run(b); err != nil {
				return fmt.Errorf("%s: %w", m.name, err)
			}
		}
	}
	fmt.Printf("%d cores: %s\n\n", runtime.GOMAXPROCS(0), cpuModel())
	return nil
}

// row adds a line to the Markdown table, and shows it at once.
func (b *bench) row(cells ...string) {
	fmt.Fprintf(b.table, "| %s\t|\n", strings.Join(cells, "\t| "))
	fmt.Fprintln(os.Stderr, strings.Join(cells, " | "))
}

func cpuModel() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // only a label
	_, rest, _ := strings.Cut(string(info), "model name\t: ")
	model, _, _ := strings.Cut(rest, "\n")
	return model
}
