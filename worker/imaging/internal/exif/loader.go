package exif

import "regexp"

// Loaders such as Hugging Face's have Pillow read a file's EXIF data, and turn the picture
// by that or else by its XMP packet. This file knows what Pillow then does.

var xmpTurn = regexp.MustCompile(`tiff:Orientation(="|>)[2-8]`)

// XMPTurns reports whether Pillow may turn a picture by an XMP packet.
func XMPTurns(packet []byte) bool { return xmpTurn.Match(packet) }

// Harmless reports whether Pillow reads EXIF data with no error, and turns nothing by
// it. Settled says that it finds an orientation there, and so passes over XMP.
func Harmless(data []byte) (harmless, settled bool) {
	const magic = 42
	f, ok := parse(data)
	if !ok || f.number(2, 2) != magic {
		return len(f.data) == 0, false
	}
	directory := f.number(4, 4)
	reached := true // Pillow stops at a field that lies outside the data
	for i := range f.number(directory, 2) {
		v, ok := f.field(directory, i)
		reached = reached && ok && v.entry+12 <= int64(len(f.data))
		switch v.tag {
		case Orientation:
			if !ok || !v.leavesUpright() {
				return false, false
			}
			settled = settled || reached
		case tagXResolution:
			if v.kind.size() == 1 { // bytes, which Pillow takes for the two parts of a fraction
				return false, false
			}
		}
	}
	return true, settled
}

func (v field) leavesUpright() bool {
	if !v.isInteger() || v.count() == 0 {
		return false
	}
	return v.integer(0) < 2 || v.integer(0) > 8
}
