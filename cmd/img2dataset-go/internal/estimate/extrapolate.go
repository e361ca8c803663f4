package estimate

import (
	"fmt"
	"maps"
	"math"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// cpuMargin is the least margin of the core hours. The draws cannot show it: a short
// run opens more connections for each row, and a core's speed varies with its load.
const cpuMargin = 0.5

func extrapolate(config prepare.Config, sample prepare.Sample, r run) Estimate {
	s := newScale(config, sample, r)
	e := Estimate{
		Rows:          s.rows(),
		DownloadBytes: s.total(func(m measured) float64 { return m.downloaded }),
		Hosts:         s.busiestHosts(),
		Sample:        Sample{Rows: r.Rows, Images: r.Successes, Causes: map[string]int64{}, FilesRead: sample.FilesRead, ListFiles: sample.Files},
		Notes:         s.notes(),
	}
	maps.Copy(e.Sample.Causes, r.Causes)
	e.Images = s.total(func(m measured) float64 { return m.images }).atLeast(s.missed() * e.Rows.Value)
	e.DiskBytes, e.Files = s.output()
	e.LeastHours = leastHours(config, e)
	hours := r.cpu.Hours() / float64(r.Rows) * e.Rows.Value
	e.CoreHours = Figure{hours, hours * math.Hypot(cpuMargin, e.DownloadBytes.Margin/max(e.DownloadBytes.Value, 1))}
	e.LastPass = predictLastPass(config, e)
	e.Hosts = e.Hosts[:min(len(e.Hosts), shownHosts)]
	for _, f := range []*Figure{&e.Rows, &e.Images, &e.DownloadBytes, &e.DiskBytes, &e.Files} {
		*f = f.rounded()
	}
	return e
}

func (s scale) output() (bytes, files Figure) {
	if shardfile.FormatOf(s.config.OutputFormat).StatsOnly {
		return Figure{}, s.shards()
	}
	bytes = s.total(func(m measured) float64 { return m.rowBytes })
	bytes = bytes.plus(s.perShard(func(m measured) float64 { return m.shardBytes }))
	files = s.total(func(m measured) float64 { return m.rowFiles })
	files = files.plus(s.perShard(func(m measured) float64 { return m.shardFiles }))
	return bytes, files
}

// leastHours is the longest that a limit on rates makes the job take, or nil.
func leastHours(config prepare.Config, e Estimate) *float64 {
	var hours float64
	if config.MaxRequestsPerSecond > 0 {
		hours = e.Rows.Value / config.MaxRequestsPerSecond / 3600
	}
	if config.MaxBandwidth > 0 {
		hours = max(hours, e.DownloadBytes.Value/float64(config.MaxBandwidth)/3600)
	}
	for _, host := range e.Hosts {
		hours = max(hours, host.knownHours())
	}
	if hours == 0 {
		return nil
	}
	return &hours
}

func (s scale) notes() []string {
	notes := []string{}
	if len(s.config.Unique) > 0 && s.skippedFiles() {
		notes = append(notes, fmt.Sprintf("--unique was applied within each file, so the figures may be too high; --files %d reads them all", s.sample.Files))
	}
	if s.fixedRows && s.config.MaxRows > 0 && !s.config.Shuffle {
		notes = append(notes, "the sample is of the whole list, while --max_rows takes its start, which may differ")
	}
	if s.config.GroupRows {
		notes = append(notes, "each picture counts as a row with a text of its own, so with --group_rows the disk space and the files will be less")
	}
	return notes
}
