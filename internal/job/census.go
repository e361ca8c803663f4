package job

import (
	"context"
	"encoding/json"

	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
)

// This file makes a State a census.Store.

const censusName = Folder + "/census.json"

// CountBeats returns the number of heartbeats, alive or not.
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
	var c census.Census
	err := s.readJSON(ctx, censusName, &c)
	if gone(err) {
		return census.Census{}, nil
	}
	return c, err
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
