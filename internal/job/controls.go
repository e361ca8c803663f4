package job

import (
	"context"
	"encoding/json"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// ControlsLife is how often the saved controls are replaced by fresher ones.
const ControlsLife = 10 * time.Minute

const controlsName = Folder + "/controls.json"

type controlsFile struct {
	URLs []string `json:"urls"`
}

// Controls returns a few URLs that gave a picture. A run that has nothing but dead
// links left asks them, to tell that from a closed network.
func (s *State) Controls(ctx context.Context) ([]string, error) {
	var file controlsFile
	err := s.readJSON(ctx, controlsName, &file)
	if gone(err) {
		return nil, nil
	}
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
	if err != nil || 2*len(saved.URLs) > len(urls) && now.Sub(written).Abs() < ControlsLife {
		return err
	}
	return s.SaveControls(ctx, urls)
}
