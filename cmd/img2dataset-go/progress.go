package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// A meter turns counts into speeds, over a window that grows with the run. It
// must span several heartbeats, which on a large cluster are 15 s apart.
type meter struct {
	start   time.Time
	samples []sample
}

type sample struct {
	at                     time.Time
	rows, successes, bytes int64
}

// A reading is progress with its speeds, per second.
type reading struct {
	worker.Progress
	rowRate, imageRate, byteRate float64
}

func (m *meter) read(p worker.Progress, now time.Time) reading {
	if m.start.IsZero() {
		m.start = now
	}
	latest := sample{now, p.NewRows, p.NewSuccesses, p.Bytes}
	if n := len(m.samples); n == 0 || now.Sub(m.samples[n-1].at) >= time.Second {
		m.samples = append(m.samples, latest)
	}
	window := min(max(now.Sub(m.start)/4, 10*time.Second), 2*time.Minute)
	for len(m.samples) > 1 && now.Sub(m.samples[1].at) >= window {
		m.samples = m.samples[1:]
	}
	first := m.samples[0]
	seconds := max(now.Sub(first.at).Seconds(), 0.001)
	return reading{p, float64(latest.rows-first.rows) / seconds, float64(latest.successes-first.successes) / seconds, float64(latest.bytes-first.bytes) / seconds}
}

func (r reading) secondsLeft() (float64, bool) {
	left := r.Total - r.Rows
	if len(r.SlowHosts) > 0 {
		left = r.Causes[row.CausePutOff]
	}
	return float64(left) / r.rowRate, r.rowRate > 0 && left > 0
}

// line fits the reading into a width, dropping what matters least; 0 is any width.
func (r reading) line(width int, counting string) string {
	type part struct {
		text string
		rank int // the highest goes first
	}
	unit := cmp.Or(counting, "rows")
	parts := []part{{comma(r.Rows) + " " + unit, 0}}
	if r.Total > 0 {
		total := about(!r.TotalExact) + comma(max(r.Total, r.Rows))
		parts = []part{{fmt.Sprintf("%d%%", 100*r.Rows/max(r.Total, r.Rows)), 0}, {fmt.Sprintf("%s/%s %s", comma(r.Rows), total, unit), 3}}
	}
	putOff := r.Causes[row.CausePutOff]
	isLastPass := len(r.SlowHosts) > 0
	if isLastPass {
		parts = []part{{"dataset usable", 0}, {fmt.Sprintf("%s to add from %s", counted(putOff, "row"), r.SlowHosts[0].Name), 1}}
	} else if putOff > 0 {
		parts = append(parts, part{comma(putOff) + " put off", 5})
	}
	if counting != "" {
		parts = append(parts, part{comma(int64(r.rowRate)) + " " + unit + "/s", 1})
	} else {
		parts = append(parts, part{comma(int64(r.imageRate)) + " img/s", 1}, part{fmt.Sprintf("%.1f MB/s", r.byteRate/1e6), 6})
		if r.Rows > putOff {
			parts = append(parts, part{percent(r.Successes, r.Rows-putOff) + " ok", 4})
		}
	}
	if seconds, known := r.secondsLeft(); known {
		parts = append(parts, part{hint.Span(seconds) + " left", 2})
	}
	if r.Workers > 1 {
		parts = append(parts, part{fmt.Sprintf("%d workers", r.Workers), 7})
	}
	if r.WaitingDetail != "" && isLastPass {
		parts = append(parts, part{"waiting: " + r.WaitingDetail, 5})
	} else if r.WaitingDetail != "" { // the rates say little then
		parts = append(parts, part{"waiting: " + r.WaitingDetail, 1})
	} else if r.WaitingFor != "" {
		parts = append(parts, part{"waiting for " + r.WaitingFor, 5})
	}
	for rank := 7; ; rank-- {
		var texts []string
		for _, p := range parts {
			texts = append(texts, p.text)
		}
		line := strings.Join(texts, "  ")
		if width == 0 || len(line) <= width {
			return line
		} else if rank == 0 {
			return line[:width]
		}
		parts = slices.DeleteFunc(parts, func(p part) bool { return p.rank == rank })
	}
}

func (r reading) attributes() []any {
	attributes := []any{
		"rows", r.Rows, "total_rows", r.Total, "total_rows_exact", r.TotalExact, "successes", r.Successes,
		"shards", r.Shards, "workers", r.Workers, "waiting_for", r.WaitingFor, "waiting_detail", r.WaitingDetail,
		"images_per_second", math.Round(r.imageRate), "bytes_per_second", math.Round(r.byteRate),
	}
	if len(r.SlowHosts) > 0 {
		attributes = append(attributes, "last_pass_for", r.SlowHosts[0].Name, "put_off_rows", r.Causes[row.CausePutOff])
	}
	if seconds, known := r.secondsLeft(); known {
		attributes = append(attributes, "seconds_left", math.Round(seconds))
	}
	return attributes
}

func comma(n int64) string { return humanize.Comma(n) }

func byteSize(bytes float64) string { return humanize.SIWithDigits(bytes, 1, "B") }

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return comma(n) + " " + noun
}

func about(estimated bool) string {
	if estimated {
		return "~"
	}
	return ""
}

// percent rounds down, so that only everything is 100%.
func percent(part, whole int64) string {
	return fmt.Sprintf("%.1f%%", float64(1000*part/max(whole, 1))/10)
}
