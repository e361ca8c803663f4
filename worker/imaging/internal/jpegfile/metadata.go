package jpegfile

import (
	"bytes"
	"iter"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/exif"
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

// metadataSound reports whether Pillow gets through the segments that it parses, and
// finds no orientation in them that turns the picture.
func metadataSound(src []byte) bool {
	all := func(kind byte, name string) [][]byte { return slices.Collect(applications(src, kind, name)) }
	hasShort := func(kind byte, name string, least int) bool {
		return slices.ContainsFunc(all(kind, name), func(rest []byte) bool { return len(rest) < least })
	}
	harmless, settled := exif.Harmless(slices.Concat(all(markerAPP1, "Exif\x00\x00")...))
	switch {
	case !harmless:
	case !settled && slices.ContainsFunc(all(markerAPP1, "http://ns.adobe.com/xap/1.0/\x00"), exif.XMPTurns):
	case hasShort(markerAPP0, "JFIF", 3), hasShort(markerAPP14, "Adobe", 2), hasShort(markerAPP2, profileStart, 2):
	case slices.ContainsFunc(all(markerAPP2, "MPF\x00"), lacksPictures):
	case slices.ContainsFunc(all(markerAPP13, "Photoshop 3.0\x00"), endsInsideHeading):
	default:
		return true
	}
	return false
}

// lacksPictures reports whether the index of a file of several pictures lists fewer than it counts.
func lacksPictures(index []byte) bool {
	const tagCount, tagList, entrySize = 0xb001, 0xb002, 16
	return len(exif.Bytes(index, tagList)) < entrySize*max(exif.Number(index, tagCount), 1)
}

// endsInsideHeading reports whether Photoshop's resources end right after the code of one.
func endsInsideHeading(resources []byte) bool {
	const heading = len("8BIM") + 2
	return len(resources) >= heading && bytes.HasPrefix(resources[len(resources)-heading:], []byte("8BIM"))
}
