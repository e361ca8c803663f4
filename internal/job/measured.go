package job

import (
	"context"
	"encoding/json"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// These files hold what the processes of a job have measured. Each may be lost or damaged at no cost.
const (
	controlsName = Folder + "/controls.json"
	censusName   = Folder + "/census.json"
	speedsName   = Folder + "/speeds.json"
)

// ControlsLife is how often the saved controls are replaced by fresher ones.
const ControlsLife = 10 * time.Minute

type controlsFile struct {
	URLs []string `json:"urls"`
}

// Controls returns a few URLs that gave a picture. A run that has nothing but dead
// links left asks them, to tell that from a closed network.
func (s *State) Controls(ctx context.Context) ([]string, error) {
	file, err := readOptional[controlsFile](ctx, s, controlsName)
	return file.URLs, err
}

// SaveControls replaces them. Any worker's are as good as another's.
func (s *State) SaveControls(ctx context.Context, urls []string) error {
	return s.putJSON(ctx, controlsName, controlsFile{urls}, 0)
}

// DropControls forgets them.
func (s *State) DropControls(ctx context.Context) error { return s.store.Remove(ctx, controlsName) }

// OfferControls saves the worker self's, unless the saved ones are fresh and more
// than half as many. So the file is written seldom, however many workers there are.
func (s *State) OfferControls(ctx context.Context, self string, urls []string) error {
	data, written, err := storage.ReadDated(ctx, s.store, controlsName, storage.MaxRecord)
	if err != nil && !gone(err) {
		return err
	}
	var saved controlsFile
	_ = json.Unmarshal(data, &saved) // a damaged file holds none
	now, err := s.nowFor(ctx, self)
	areGoodEnough := 2*len(saved.URLs) > len(urls) && now.Sub(written).Abs() < ControlsLife
	if err != nil || areGoodEnough {
		return err
	}
	return s.SaveControls(ctx, urls)
}

// CountBeats returns the number of heartbeats, alive or not. With the next four it makes a State a census.Store.
func (s *State) CountBeats(ctx context.Context) (int, error) { return s.beats.Count(ctx) }

// Reports returns those of the living workers that fetch, in any pass, for the worker self.
func (s *State) Reports(ctx context.Context, self string) (map[string]census.Report, error) {
	now, err := s.nowFor(ctx, self)
	if err != nil {
		return nil, err
	}
	workers, err := s.Workers(ctx)
	reports := map[string]census.Report{}
	for _, w := range workers {
		if w.Asks.Number > 0 && w.Alive(now) {
			reports[w.ID] = w.Asks
		}
	}
	return reports, err
}

// Census returns the saved one, or else the zero one.
func (s *State) Census(ctx context.Context) (census.Census, error) {
	return readOptional[census.Census](ctx, s, censusName)
}

// SaveCensus replaces it.
func (s *State) SaveCensus(ctx context.Context, c census.Census) error {
	data, err := json.Marshal(c) // without indents, as every worker reads it
	if err != nil {
		return err
	}
	return s.store.Put(ctx, censusName, data, 0)
}

// DropCensus removes it.
func (s *State) DropCensus(ctx context.Context) error { return s.store.Remove(ctx, censusName) }

// A Speed is that of a whole job, while it had so many workers.
type Speed struct {
	Workers int `json:"workers"`
	// Seconds is for how long it was measured.
	Seconds         float64 `json:"seconds"`
	RowsPerSecond   float64 `json:"rows_per_second"`
	ImagesPerSecond float64 `json:"images_per_second"`
	BytesPerSecond  float64 `json:"bytes_per_second"`
	// WaitingFor names what mostly limited it when it was last measured, if known.
	WaitingFor string `json:"waiting_for,omitempty"`
}

// Speeds returns those of the last run that measured any, by number of workers.
func (s *State) Speeds(ctx context.Context) ([]Speed, error) {
	return readOptional[[]Speed](ctx, s, speedsName)
}

// SaveSpeeds replaces them.
func (s *State) SaveSpeeds(ctx context.Context, speeds []Speed) error {
	return s.putJSON(ctx, speedsName, speeds, 0)
}
