package likeness

import (
	"bufio"
	"encoding/binary"
	"errors"
	"image"
	"io"
	"math/bits"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/perceptual"
)

const (
	// MaxReferences bounds the memory of References, and the time that Find takes.
	MaxReferences = 250_000

	// A sketch whose hash is within nominated bits is compared, and from leastCorrelation on it is a copy's.
	nominated        = 12
	leastCorrelation = 0.75
)

// References are the pictures that others are held against, each known by a number.
// Find is safe for concurrent use.
type References struct {
	hashes   []uint64 // apart, as all are read for each probe
	sketches []*numberedSketch
}

type numberedSketch struct {
	Sketch
	Number int64
}

// Add takes what Sketches returned for a picture.
func (r *References) Add(number int, sketches ...Sketch) {
	for _, s := range sketches {
		r.hashes = append(r.hashes, s.Hash)
		r.sketches = append(r.sketches, &numberedSketch{s, int64(number)})
	}
}

// Find returns the reference that a stored picture looks most like, if it looks like any.
func (r *References) Find(view imaging.View, original image.Point) (number int, found bool) {
	best := leastCorrelation
	for _, part := range probes(view, original) {
		near := r.nominate(perceptual.Steady(part))
		if near == nil { // as for most, which then need no sketch
			continue
		}
		probe, ok := sketchOf(part)
		if !ok {
			continue
		}
		for _, s := range near {
			if correlation := probe.correlation(&s.Sketch); correlation > best {
				best = correlation
				number, found = int(s.Number), true
			}
		}
	}
	return number, found
}

func (r *References) nominate(probe uint64) (near []*numberedSketch) {
	for i, hash := range r.hashes {
		if bits.OnesCount64(hash^probe) <= nominated {
			near = append(near, r.sketches[i])
		}
	}
	return near
}

// Save writes what LoadReferences reads.
func (r *References) Save(w io.Writer) error {
	for _, s := range r.sketches {
		if err := binary.Write(w, binary.LittleEndian, s); err != nil {
			return err
		}
	}
	return nil
}

// LoadReferences undoes Save.
func LoadReferences(file io.Reader) (*References, error) {
	r := &References{}
	buffered := bufio.NewReaderSize(file, 1<<20)
	for {
		var s numberedSketch
		err := binary.Read(buffered, binary.LittleEndian, &s)
		if errors.Is(err, io.EOF) {
			return r, nil
		}
		if err != nil {
			return nil, err
		}
		r.Add(int(s.Number), s.Sketch)
	}
}
