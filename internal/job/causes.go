package job

import "github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"

// mostCauses bounds a tally. Ours are few, but img2dataset's name hosts and URLs.
const mostCauses = 1000

// AddCauses adds a shard's failed rows to a tally by message, which may be nil.
func AddCauses(causes *map[string]int64, stats shardfile.Stats) {
	if *causes == nil {
		*causes = map[string]int64{}
	}
	for cause, rows := range stats.StatusDict {
		if cause == "success" {
			continue
		}
		if _, known := (*causes)[cause]; !known && len(*causes) >= mostCauses {
			cause = "other causes"
		}
		(*causes)[cause] += int64(rows)
	}
}
