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
	if errors.Is(err, errNoSample) {
		return nil, s.dataset.damaged(s.samplesName(), fmt.Errorf("it lacks sample %q", key))
	}
	if err != nil {
		return nil, err
	}
	whole := sample.extension != ""
	if !s.Layout.GroupRows { // there the digest vouches for the other members
		lacksCaption := !sample.hasCaption && s.hasCaptions()
		whole = whole && sample.hasMetadata && !lacksCaption
	}
	if !whole {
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

// A Place is where the bytes of a picture lie, in one piece. File is a name within
// the dataset. It is empty if they lie nowhere, as in a compressed Parquet file.
type Place struct {
	File   string
	Offset int64
}

// EachPicture visits the picture of each successful row, in order, and then checks
// the shard as Read does with images. So nothing that it showed is to be trusted
// unless it returns nil. A picture is valid only during its visit.
func (s *Stored) EachPicture(visit func(row int, picture []byte, place Place) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.dataset.checkFile(s.ctx, metadataName(s.name), s.Stats); err != nil {
		return err
	}
	if err := s.closeSamples(); err != nil { // so that they are counted from the first
		return err
	}
	return s.eachSample(func(row int, sample *storedSample) (err error) {
		if sample.findPlace != nil {
			sample.place, err = sample.findPlace()
		}
		if err != nil {
			return err
		}
		return visit(row, sample.picture, sample.place)
	})
}

// eachSample is checkSamples with a look at each sample on the way.
func (s *Stored) eachSample(visit func(row int, sample *storedSample) error) error {
	if err := s.openSamples(); err != nil {
		return err
	}
	successes := 0
	for row := range s.Rows {
		key, success, err := s.successKey(row)
		if err != nil {
			return err
		}
		if !success {
			continue
		}
		sample, err := s.sample(row, key)
		if err != nil {
			return err
		}
		if err := s.checkPicture(row, key, sample.picture); err != nil {
			return err
		}
		if err := visit(row, sample); err != nil {
			return err
		}
		successes++
	}
	return s.samples.audit(successes)
}
