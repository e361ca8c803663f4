package container

import "slices"

// AVIF is what the boxes of an AVIF file say about its primary picture.
type AVIF struct {
	// Turns counts quarter turns against the clock. The mirrors come after them.
	Turns            int
	MirrorX, MirrorY bool
	EXIF, Profile    []byte
	// CodedPixels is the largest frame that the AV1 streams of its items declare.
	// A decoder allocates by that, whatever size the boxes claim.
	CodedPixels int64
	// Auxiliary says that a second picture, such as alpha, comes with the colours.
	Auxiliary bool
	// Still is nil unless the file is a regular one, which needs only an AV1 decoder.
	Still *Still
}

// IsAVIF reports whether a file lists an AVIF brand.
func IsAVIF(src []byte) bool {
	if len(src) < 12 || string(src[4:8]) != "ftyp" {
		return false
	}
	for brand := range slices.Chunk(find(boxes(slice(src, 0, 256)), "ftyp"), 4) {
		if string(brand) == "avif" || string(brand) == "avis" {
			return true
		}
	}
	return false
}

// ReadAVIF reads what it can; a broken file is left for the decoder to refuse.
func ReadAVIF(src []byte) AVIF {
	var a AVIF
	items := readItems(src)
	for _, it := range items.all {
		a.Auxiliary = a.Auxiliary || find(it.properties, "auxC") != nil
		switch it.kind {
		case "av01":
			a.CodedPixels = max(a.CodedPixels, readSequence(it.data).pixels)
		case "Exif":
			a.EXIF = after(it.data, 4+(&cursor{data: it.data}).bits(32))
		}
	}
	if turns := find(items.primary.properties, "irot"); len(turns) > 0 {
		a.Turns = int(turns[0] & 3)
	}
	if axis := find(items.primary.properties, "imir"); len(axis) > 0 {
		a.MirrorY, a.MirrorX = axis[0]&1 == 0, axis[0]&1 == 1
	}
	for _, p := range items.primary.properties {
		if p.isColor("prof") || p.isColor("rICC") {
			a.Profile = p.body[4:]
		}
	}
	a.Still = items.still()
	return a
}
