package likeness

import (
	"bufio"
	"encoding/binary"
	"errors"
	"image"
	"io"
	"math"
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
	sketches []*Sketch
}

// Add takes what Sketches returned for a picture.
func (r *References) Add(number int, sketches ...Sketch) {
	for _, s := range sketches {
		r.hashes = append(r.hashes, s.Hash)
		s.Number = int64(number)
		r.sketches = append(r.sketches, &s)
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
			if correlation := probe.correlation(s); correlation > best {
				best = correlation
				number, found = int(s.Number), true
			}
		}
	}
	return number, found
}

func (r *References) nominate(probe uint64) (near []*Sketch) {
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
		var s Sketch
		err := binary.Read(buffered, binary.LittleEndian, &s)
		if errors.Is(err, io.EOF) {
			return r, nil
		}
		if err != nil {
			return nil, err
		}
		r.Add(int(s.Number), s)
	}
}

const (
	gridSide     = 32
	detailLength = 1024
	// A reference is sketched at referenceZoom of its middle square, and a picture that is held
	// against it at zoomSteps more on either side. So either may have lost a fifth of each side.
	referenceZoom = 0.8
	zoomSteps     = 6
)

// A Sketch is the detail in the middle of a picture, which no border or centre crop changes.
type Sketch struct {
	Hash uint64 // it nominates
	// Detail is a vector of the length detailLength.
	Detail [gridSide * gridSide]int8
	// Number is that of its reference.
	Number int64
}

// correlation is 1 for equal sketches, and about 0 for those of strangers.
func (s *Sketch) correlation(other *Sketch) float64 {
	sum := 0
	for i, v := range &s.Detail {
		sum += int(v) * int(other.Detail[i])
	}
	return float64(sum) / (detailLength * detailLength)
}

// sketchOf leaves the Hash to its caller. It returns false for a part that is nearly all plain.
func sketchOf(part imaging.View) (s Sketch, ok bool) {
	const faint, leastStrength = 2, 0.03
	detail := planeOf(part.Averaged(gridSide, gridSide)).bands(1)[0].smoothed(1)
	// Faint detail counts nearly as much as strong, or any two discs or horizons would be alike.
	for i, v := range detail.pix {
		detail.pix[i] = v / (max(v, -v) + faint)
	}
	strength := math.Sqrt(float64(detail.dot(detail)))
	if strength < leastStrength {
		return s, false
	}
	for i, v := range detail.pix {
		scaled := math.Round(float64(v) / strength * detailLength / gridSide)
		s.Detail[i] = int8(min(max(scaled, math.MinInt8), math.MaxInt8))
	}
	return s, true
}

// Sketches returns those by which a reference is known. A plain picture has none.
func Sketches(view imaging.View, original image.Point) (sketches []Sketch) {
	parts := framings(view, original, false)
	if unturned, isTurned := view.Unturned(); isTurned { // img2dataset ignores EXIF's orientation
		parts = append(parts, unturned)
	}
	for _, part := range parts {
		for _, shown := range []imaging.View{middleSquare(part, referenceZoom), zoomed(part, referenceZoom)} {
			if s, ok := sketchOf(shown); ok {
				s.Hash = perceptual.Steady(shown)
				sketches = append(sketches, s)
				break
			}
		}
	}
	return sketches
}

// probes returns the parts of a picture of which one has a sketch that fits those of any copy.
func probes(view imaging.View, original image.Point) (parts []imaging.View) {
	for _, part := range framings(view, original, true) {
		parts = append(parts, zoomed(part, referenceZoom))
		for step := range 2*zoomSteps + 1 {
			parts = append(parts, middleSquare(part, math.Pow(referenceZoom, float64(step)/zoomSteps)))
		}
	}
	return parts
}
