package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/img2dataset-go/img2dataset-go/cmd/img2dataset-go/internal/outcome"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// How often progress is shown: in place on a terminal, or as lines in a log.
const (
	terminalInterval = 200 * time.Millisecond
	firstLogInterval = 5 * time.Second
	logInterval      = time.Minute
)

// A screen is all that the program shows: results on out, the rest on log.
type screen struct {
	out      io.Writer
	log      *os.File
	terminal bool // log is one that can redraw a line
	color    bool
	start    time.Time
	outcome  outcome.File

	quiet     bool
	json      *slog.Logger // set for --log_format json
	preparing bool         // nothing is downloaded, so there are only rows to show

	mu         sync.Mutex
	meter      meter
	latest     reading
	nextAt     time.Time
	progressed bool
	drawn      bool // a progress line stands on the terminal
	metrics    io.Closer
}

func newScreen(out io.Writer, log *os.File) *screen {
	terminal := term.IsTerminal(int(log.Fd())) && os.Getenv("TERM") != "dumb"
	s := &screen{out: out, log: log, terminal: terminal, color: terminal && os.Getenv("NO_COLOR") == "", start: time.Now()}
	s.nextAt = s.start.Add(s.interval())
	s.outcome = outcome.Claim()
	return s
}

// prepareScreen applies the flags of screenFlags.
func (c *call) prepareScreen() (err error) {
	s := c.screen
	s.quiet = c.on("quiet")
	switch format := c.text("log_format"); format {
	case "json":
		s.json, s.terminal = slog.New(slog.NewJSONHandler(s.log, nil)), false
	case "text", "":
	default:
		return usagef("--log_format cannot be %q; choose from text, json", format)
	}
	if c.has("metrics_addr") {
		s.metrics, err = serveMetrics(c.text("metrics_addr"), s.reading)
	}
	return err
}

// interval grows in a log, so that a short run shows life and a long one stays small.
func (s *screen) interval() time.Duration {
	if s.terminal {
		return terminalInterval
	}
	return min(max(time.Since(s.start)/4, firstLogInterval), logInterval)
}

func (s *screen) reading() reading {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

// hasProgressed reports whether a run has got under way.
func (s *screen) hasProgressed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.progressed
}

func (s *screen) progress(p worker.Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.progressed = true
	counting := ""
	switch {
	case p.CountsShards:
		counting = "shards"
	case s.preparing:
		counting = "rows"
	}
	isAnotherPass := p.Shards < s.latest.Shards || p.CountsShards != s.latest.CountsShards || len(p.SlowHosts) != len(s.latest.SlowHosts)
	if isAnotherPass {
		s.meter = meter{}
	}
	s.latest = s.meter.read(p, now)
	if s.quiet || now.Before(s.nextAt) {
		return
	}
	s.nextAt = now.Add(s.interval())
	switch {
	case s.json != nil:
		s.json.Info("progress", s.latest.attributes()...)
	case s.terminal:
		width, _, err := term.GetSize(int(s.log.Fd()))
		if err != nil || width == 0 {
			width = helpWidth
		}
		fmt.Fprint(s.log, "\r", s.latest.line(width-1, counting), "\x1b[K")
		s.drawn = true
	default:
		fmt.Fprintln(s.log, now.Format(time.DateTime), s.latest.line(0, counting))
	}
}

// erase makes room for other output. The caller holds the lock.
func (s *screen) erase() {
	if s.drawn {
		fmt.Fprint(s.log, "\r\x1b[K")
		s.drawn = false
	}
}

func (s *screen) notify(message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.quiet:
	case s.json != nil:
		s.json.Warn(message)
	default:
		s.say("33", message)
	}
}

func (s *screen) fail(err error) {
	s.outcome.Fail(err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.json != nil {
		s.json.Error(err.Error())
	} else {
		s.say("31", err.Error())
	}
}

func (s *screen) say(color, message string) {
	s.erase()
	prefix := program + ":"
	if s.color {
		prefix = "\x1b[" + color + "m" + prefix + "\x1b[0m"
	}
	fmt.Fprintln(s.log, prefix, printable(message))
}

// printable keeps text from lists and servers from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return '\ufffd'
		}
		return r
	}, text)
}

// result prints what a command achieved: the text, or value as one line of JSON.
func (s *screen) result(text string, value any) {
	s.outcome.Result(value)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	if s.json == nil {
		fmt.Fprintln(s.out, printable(text))
	} else {
		_ = json.NewEncoder(s.out).Encode(value) // plain data, to a stream that has no remedy
	}
}

// printJSON is the output of --json.
func (s *screen) printJSON(value any) error {
	s.outcome.Result(value)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	out := json.NewEncoder(s.out)
	out.SetIndent("", "  ")
	return out.Encode(value)
}

func (s *screen) close() {
	if s.metrics != nil {
		_ = s.metrics.Close() // the process is ending
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
}
