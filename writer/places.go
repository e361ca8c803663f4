package writer

import "github.com/img2dataset-go/img2dataset-go/internal/dataset/row"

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
	if err := s.dataset.checkMetadataDigest(s.ctx, s.name, s.Stats); err != nil {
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

// CheckMetadata holds the Parquet file against the stats file. It reads no picture
// that lies elsewhere.
func (s *Stored) CheckMetadata() error {
	if _, recorded := s.Stats.Files[s.file.name]; recorded {
		return s.dataset.checkMetadataDigest(s.ctx, s.name, s.Stats)
	}
	counted, err := s.checkRows()
	if err != nil {
		return err
	}
	return s.checkStats(counted)
}

// successKey returns a row's stem, and whether it is a success.
func (s *Stored) successKey(index int) (string, bool, error) {
	v, err := s.value(index, s.file.column(row.StatusColumn))
	if err != nil {
		return "", false, err
	}
	status := row.ParseStatus(v.text())
	if !row.Valid(status) {
		_, _, err := s.metadata(index) // for its error
		return "", false, err
	}
	stem, err := s.stem(index)
	return stem, status == Success, err
}
