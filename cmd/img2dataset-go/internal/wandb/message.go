package wandb

import (
	"cmp"
	"encoding/json"
	"maps"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/system/version"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// A message is one line to logger.py. The first has Init, the last a Summary, and
// all but the first have Progress.
type message struct {
	Init     map[string]any `json:"init,omitempty"`
	Progress *point         `json:"progress,omitempty"`
	Summary  any            `json:"summary,omitempty"`
	Failed   bool           `json:"failed"`
}

type point struct {
	Seconds      float64          `json:"seconds"`
	Rows         int64            `json:"rows"`
	Total        int64            `json:"total"`
	Successes    int64            `json:"successes"`
	NewRows      int64            `json:"new_rows"`
	NewSuccesses int64            `json:"new_successes"`
	Bytes        int64            `json:"bytes"`
	Shards       int              `json:"shards"`
	Workers      int              `json:"workers"`
	Causes       map[string]int64 `json:"causes"`
}

func pointOf(p worker.Progress, elapsed time.Duration) *point {
	return &point{elapsed.Seconds(), p.Rows, p.Total, p.Successes, p.NewRows, p.NewSuccesses, p.Bytes, p.Shards, p.Workers, maps.Clone(p.Causes)}
}

func opening(command string, config prepare.Config) message {
	return message{Init: map[string]any{
		"project":  cmp.Or(config.WandbProject, "img2dataset"),
		"job_type": command,
		"config":   shareable(config),
	}}
}

// shareable has the options that cannot hold a credential: numbers, switches and
// choices, those that shape the data, and locations less their passwords and queries.
func shareable(config prepare.Config) map[string]any {
	var saved map[string]any
	data, _ := option.Marshal(&config) // plain values, so neither step can fail
	_ = json.Unmarshal(data, &saved)
	shared := map[string]any{"version": version.String()}
	for _, o := range option.Declared[prepare.Config]() {
		switch value := saved[o.Name].(type) {
		case float64, bool:
			shared[o.Name] = value
		case string, []any:
			shapesData := o.Data && !o.URL
			if o.Path {
				shared[o.Name] = redacted(value)
			} else if o.Choices != nil || shapesData {
				shared[o.Name] = value
			}
		}
	}
	return shared
}

// redacted takes a location, or a list of them.
func redacted(value any) any {
	if location, ok := value.(string); ok {
		return storage.Redact(location)
	}
	all := []any{}
	for _, location := range value.([]any) {
		all = append(all, redacted(location))
	}
	return all
}
