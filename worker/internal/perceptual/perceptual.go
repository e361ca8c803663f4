// Package perceptual makes hashes that change little when a picture is rescaled or
// encoded again: phash, as Python's imagehash has it, and Meta's PDQ.
//
// Products are rounded before they are added, by an explicit conversion. Otherwise
// arm64 would fuse the two steps, and give other bits than amd64.
package perceptual

import "image"

// A Picture gives its luma at any size, in memory that the caller only reads.
type Picture interface {
	Size() image.Point
	// Averaged takes the mean of the area under each pixel of the result.
	Averaged(w, h int) *image.Gray
	// Sampled takes the pixel at its top left corner.
	Sampled(w, h int) *image.Gray
}

// The samples that each hash needs along the shorter side of a picture that is
// decoded at a reduced size.
const (
	PHashDetail = 64
	PDQDetail   = pdqLargest
	// RoughPDQDetail is enough to match a list. Fine patterns then cost up to 20 bits.
	RoughPDQDetail = 192
)

func dot(a, b []float64) (sum float64) {
	for i, v := range b[:len(a)] {
		sum += float64(a[i] * v)
	}
	return sum
}
