package main

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// speedsText is the scaling test of a job that had several sizes.
func speedsText(speeds []worker.Speed) string {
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

// savedSpeeds returns those that a dataset's last run on a cluster measured.
func savedSpeeds(ctx context.Context, dataset, s3Endpoint string) ([]job.Speed, error) {
	store, err := storage.Open(ctx, dataset, storage.Options{S3Endpoint: s3Endpoint})
	if err != nil {
		return nil, err
	}
	return job.New(store).Speeds(ctx)
}
