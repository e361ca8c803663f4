package report

import (
	"fmt"
	"html/template"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// formatters are the functions of page.html.
var formatters = template.FuncMap{
	"percent": percent, "share": share, "perSecond": perSecond, "bytes": byteSize, "span": span,
	"timestamp": timestamp, "shorten": shorten,
	"eachPerSecond":  func(rate float64, workers int) string { return perSecond(ratio(rate, float64(workers))) },
	"bytesPerSecond": func(rate float64) string { return byteSize(int64(rate)) + "/s" },
}

// shorten returns a copy, which does not keep a whole column alive.
func shorten(text string) string {
	limit := 300 // characters of a caption, a URL or a message
	for i := range text {
		limit--
		if limit < 0 {
			text = text[:i] + "…"
			break
		}
	}
	return strings.Clone(strings.ToValidUTF8(text, "\uFFFD"))
}

func ratio(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return part / whole
}

func share(part, whole float64) float64 { return math.Round(1000*ratio(part, whole)) / 10 }

// percent never rounds to none or to all.
func percent(part, whole int) string {
	share := 100 * ratio(float64(part), float64(whole))
	switch {
	case share > 0 && share < 0.1:
		return "<0.1%"
	case share < 100:
		share = min(share, 99.9)
	}
	return fmt.Sprintf("%.1f%%", share)
}

func perSecond(rate float64) string {
	if rate < 100 {
		return fmt.Sprintf("%.1f", rate)
	}
	return humanize.Comma(int64(math.Round(rate)))
}

func byteSize(bytes int64) string {
	size, units := float64(bytes)/1000, []string{"kB", "MB", "GB", "TB", "PB"}
	for ; size >= 1000 && len(units) > 1; units = units[1:] {
		size /= 1000
	}
	return fmt.Sprintf("%.1f %s", size, units[0])
}

func span(seconds float64) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch whole := int(seconds); {
	case whole < minute:
		return fmt.Sprintf("%.1f s", seconds)
	case whole < hour:
		return fmt.Sprintf("%d min %d s", whole/minute, whole%minute)
	case whole < day:
		return fmt.Sprintf("%d h %d min", whole/hour, whole%hour/minute)
	default:
		return fmt.Sprintf("%d d %d h", whole/day, whole%day/hour)
	}
}

func timestamp(seconds float64) string {
	return time.Unix(int64(seconds), 0).UTC().Format(time.DateTime + " UTC")
}
