package jpegfile

import (
	"bytes"
	"iter"
	"slices"
)

const profileStart = "ICC_PROFILE\x00"

// applications yields what follows a name in each segment of one kind, up to the first scan.
func applications(src []byte, kind byte, name string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		s := segments{src}
		for {
			marker, body := s.next()
			if marker == 0 || marker == markerEOI || marker == markerSOS {
				return
			}
			rest, named := bytes.CutPrefix(body, []byte(name))
			if marker == kind && named && !yield(rest) {
				return
			}
		}
	}
}

// Profile returns a file's ICC profile, or nil if it has none or lacks a part of it.
func Profile(src []byte) []byte {
	var parts [][]byte
	for segment := range applications(src, markerAPP2, profileStart) {
		if len(segment) < 2 {
			return nil
		}
		number, count := int(segment[0]), int(segment[1])
		if parts == nil {
			parts = make([][]byte, count)
		}
		if number < 1 || number > len(parts) {
			return nil
		}
		parts[number-1] = segment[2:]
	}
	if slices.ContainsFunc(parts, func(part []byte) bool { return part == nil }) {
		return nil
	}
	return slices.Concat(parts...)
}
