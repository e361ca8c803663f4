package native

// #include "native.h"
import "C"

import (
	"unsafe"

	"github.com/img2dataset-go/img2dataset-go/internal/system/arith"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/jpegfile"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// Scans is a regular JPEG file, made ready for Run to decode.
type Scans struct{ frame *C.frame }

// PlanJPEG returns the planes that the file will fill when Run has decoded its
// Scans, or nil if the file is one for DecodeJPEG.
//
// Unlike libjpeg, this decoder reduces each channel by its own factor, leaves
// out the blocks that are cropped, and passes over progressive scans whose
// detail would be thrown away.
func PlanJPEG(a *raster.Arena, src []byte, h *jpegfile.Header, shrink Shrink) (*raster.Image, *Scans) {
	body := h.ReadBody(src)
	if body == nil {
		return nil, nil
	}
	m := &raster.Image{Model: raster.YCbCr, W: h.W, H: h.H}
	if len(h.Components) == 1 {
		m.Model = raster.Gray
	}
	f := &zeroed[C.frame](a, 1)[0]
	f.scratch = unsafe.Pointer(&a.Bytes(C.SCAN_SCRATCH)[0])
	unitCols, unitRows := arith.DivideUp(h.W, 8*h.MaxH), arith.DivideUp(h.H, 8*h.MaxV)
	f.count, f.unit_cols, f.unit_rows, f.progressive = C.int(len(h.Components)), C.int(unitCols), C.int(unitRows), cBool(h.Progressive)
	for i, spec := range h.Components {
		stepX, stepY := h.Steps(spec)
		by := shrink(i, stepX, stepY)
		width, height := arith.DivideUp(h.W*spec.H, h.MaxH), arith.DivideUp(h.H*spec.V, h.MaxV)
		p := raster.NewPlane(a, arith.DivideUp(width, by), arith.DivideUp(height, by))
		p.StepX, p.StepY = stepX*float64(by), stepY*float64(by)
		m.Planes[i] = p

		c := &f.components[i]
		c.out, c.side, c.h, c.v = cPlane(p), C.int(8/by), C.int(spec.H), C.int(spec.V)
		c.cols, c.rows = C.int(arith.DivideUp(width, 8)), C.int(arith.DivideUp(height, 8))
		for k, q := range body.Quant[i] {
			c.quant[k] = C.uint16_t(q)
		}
		if h.Progressive {
			blocks := unitCols * spec.H * unitRows * spec.V
			c.dc = &zeroed[C.int16_t](a, blocks)[0]
			if KeepsCoefficients(i, by) {
				c.ac, c.nonzero = &zeroed[C.int16_t](a, 64*blocks)[0], &zeroed[C.uint64_t](a, blocks)[0]
			}
		}
	}
	scans := zeroed[C.scan](a, len(body.Scans))
	for i := range body.Scans {
		s := &body.Scans[i]
		c := &f.components[s.Components[0]]
		servesSpectrum := c.ac != nil && !s.Refines
		if s.First == 0 || c.side > 1 || servesSpectrum {
			scans[f.scan_count] = cScan(a, s)
			f.scan_count++
		}
	}
	f.scans = unsafe.SliceData(scans)
	return m, &Scans{f}
}

func cScan(a *raster.Arena, s *jpegfile.Scan) C.scan {
	room := a.Bytes(s.Size())
	data := s.Unstuff(room)
	out := C.scan{
		data: cBytes(room), end: cBytes(room[len(data):]), count: C.int(len(s.Components)),
		first: C.int(s.First), last: C.int(s.Last), shift: C.int(s.Shift), refines: cBool(s.Refines), restart: C.int(s.Restart),
	}
	for i, c := range s.Components {
		out.component[i], out.dc[i], out.ac[i] = C.int(c), cBytes(a.Clone(s.DC[i])), cBytes(a.Clone(s.AC[i]))
	}
	return out
}

// Probe has Run measure the spectra of the reduced channels, in the top share of the picture.
func (s *Scans) Probe(share float64) {
	for i := range s.frame.count {
		c := &s.frame.components[i]
		readsAC := s.frame.progressive == 0 || c.ac != nil
		if c.side < 8 && readsAC {
			c.probe_rows = max(1, C.int(share*float64(c.rows)))
		}
	}
}

// Spectra returns what Run has measured, and zeros for the other channels.
func (s *Scans) Spectra() *[3]Spectrum {
	var spectra [3]Spectrum
	for i := range s.frame.count {
		for k, power := range s.frame.components[i].power {
			spectra[i][k] = float32(power)
		}
	}
	return &spectra
}

// cropped returns the frame, set to decode only what the resamples read.
func (s *Scans) cropped(steps []raster.Resample) *C.frame {
	for i, r := range steps {
		c := &s.frame.components[i]
		side := int(c.side)
		c.left, c.right = C.int(r.X.Lo/side), C.int(arith.DivideUp(r.X.Hi, side))
		c.top, c.bottom = C.int(r.Y.Lo/side), C.int(arith.DivideUp(r.Y.Hi, side))
	}
	return s.frame
}

// whole returns the frame, set to decode every block.
func (s *Scans) whole() *C.frame {
	for i := range s.frame.count {
		c := &s.frame.components[i]
		c.left, c.right = 0, c.cols
		c.top, c.bottom = 0, c.rows
	}
	return s.frame
}

func cBool(b bool) C.int {
	if b {
		return 1
	}
	return 0
}
