package writer

import (
	"errors"
	"fmt"
)

// samplesName is the file or folder that holds the pictures.
func (s *Stored) samplesName() string { return traits(s.Layout).SamplesName(s.name) }

func (s *Stored) openSamples() (err error) {
	if open := formats[s.Layout.Format].open; s.samples == nil && open != nil {
		s.samples, err = open(s, s.samplesName())
	}
	return s.dataset.missing(s.samplesName(), err)
}

// FindData fails with ErrDataMissing if the shard's pictures were moved away. It
// reads none of them.
func (s *Stored) FindData() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.openSamples()
}

// CheckDataSize is FindData, and fails with ErrDamaged if a tar or a tfrecord has
// another size than was written.
func (s *Stored) CheckDataSize() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.openSamples(); err != nil {
		return err
	}
	file, isFile := s.samples.(*archive)
	if !isFile {
		return nil
	}
	found := s.Stats.Files[file.name]
	found.Size = file.Size()
	return s.dataset.checkDigest(file.name, found, s.Stats)
}

// sample returns a successful row's sample, with all its members.
func (s *Stored) sample(row int, key string) (*storedSample, error) {
	if err := s.openSamples(); err != nil {
		return nil, err
	}
	sample, err := s.samples.find(row, key)
	switch {
	case errors.Is(err, errNoSample):
		return nil, s.dataset.damaged(s.samplesName(), fmt.Errorf("it lacks sample %q", key))
	case err != nil:
		return nil, err
	case sample.extension != "" && s.Layout.GroupRows: // the digest vouches for the other members
	case sample.extension == "" || !sample.hasMetadata || !sample.hasCaption && s.hasCaptions():
		return nil, s.dataset.damaged(s.samplesName(), fmt.Errorf("it lacks a part of sample %q", key))
	}
	return sample, nil
}

func (s *Stored) closeSamples() (err error) {
	if s.samples != nil {
		err, s.samples = s.samples.Close(), nil
	}
	return err
}
