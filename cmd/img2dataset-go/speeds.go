package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
)

// speedsText is the scaling test of a job that had several sizes.
func speedsText(speeds []job.Speed) string {
	if len(speeds) < 2 {
		return ""
	}
	var text strings.Builder
	text.WriteString("Speed at each size:\n")
	for _, s := range speeds {
		fmt.Fprintf(&text, "%12s  %s images/s, %.1f MB/s over %s", counted(int64(s.Workers), "worker"),
			comma(int64(math.Round(s.ImagesPerSecond))), s.BytesPerSecond/1e6, hint.Span(s.Seconds))
		if s.WaitingFor != "" {
			text.WriteString(", waiting for " + s.WaitingFor)
		}
		text.WriteString("\n")
	}
	return text.String()
}
