package imaging

import (
	"bytes"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// unread is the error for a sound kind of picture that we have no decoder for.
func unread(format string) error { return rowError(row.UnreadFormat(format)) }

// undetected returns the error for a file that detect does not know. It looks no further
// than signatureBytes.
func undetected(src []byte) error {
	src = src[:min(len(src), signatureBytes)]
	at := func(offset int, magics ...string) bool {
		return slices.ContainsFunc(magics, func(magic string) bool { return hasAt(src, offset, magic) })
	}
	switch {
	case at(0, "\xff\x4f\xff\x51") || at(4, "jP  \r\n"):
		return unread("JPEG 2000")
	case at(0, "\xff\x0a") || at(4, "JXL \r\n"):
		return unread("JPEG XL")
	case at(0, "II\xbc"):
		return unread("JPEG XR")
	case at(0, "II+\x00", "MM\x00+"):
		return unread("BigTIFF")
	case at(4, "ftyphei", "ftyphev", "ftypmif1", "ftypmsf1"):
		return unread("HEIC")
	case at(0, "\x00\x00\x01\x00") && at(5, "\x00") && !at(4, "\x00"): // and up to 255 icons
		return unread("ICO")
	case at(0, "8BPS"):
		return unread("PSD")
	case at(0, "%PDF-"):
		return unread("PDF")
	case isSVG(src):
		return unread("SVG")
	}
	return errDecode
}

func isSVG(start []byte) bool {
	start = bytes.ToLower(bytes.TrimLeft(start, "\ufeff \t\r\n"))
	has := func(text string) bool { return bytes.Contains(start, []byte(text)) }
	return hasAt(start, 0, "<") && (has("<svg") || has("<!doctype svg")) && !has("<html") && !has("<!doctype html")
}

func hasAt(src []byte, offset int, magic string) bool {
	return len(src) >= offset+len(magic) && string(src[offset:offset+len(magic)]) == magic
}
