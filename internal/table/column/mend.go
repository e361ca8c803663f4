package column

import (
	"encoding/binary"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// A Mending is what is done about a string that is not UTF-8.
type Mending struct {
	// Legacy takes stray bytes for Windows-1252. Otherwise each is U+FFFD.
	Legacy bool
	// Cut counts the bytes at the end that are the start of a character. They
	// become one U+FFFD.
	Cut int
}

// MendingOf decides about a string of a list. auto says that the user has named
// no character set.
func MendingOf(text []byte, form Form, auto bool) Mending {
	how := Mending{Legacy: auto && form != Typed}
	if form == Text || form == CommaText {
		return how
	}
	last := len(text) - 1
	for last > 0 && !utf8.RuneStart(text[last]) {
		last--
	}
	whole, end := text[:last], text[last:]
	if utf8.FullRune(end) || !utf8.Valid(whole) {
		return how
	}
	// One byte after ASCII is as well the last letter of a word in Windows-1252,
	// as in café, unless it is Â or Ã, which start the accented letters in UTF-8.
	isLetter := len(end) == 1 && end[0] > 0xc3 && utf8.RuneCount(whole) == len(whole)
	if !how.Legacy || !isLetter {
		how.Cut = len(end)
	}
	return how
}

// Mend makes text valid UTF-8. Each byte that is not becomes its character in
// Windows-1252 if legacy is set, and U+FFFD otherwise.
func Mend(text []byte, legacy bool) []byte {
	mended := make([]byte, 0, len(text)+8)
	for len(text) > 0 {
		r, n := utf8.DecodeRune(text)
		if r == utf8.RuneError && n == 1 && legacy {
			r = charmap.Windows1252.DecodeByte(text[0])
		}
		mended = utf8.AppendRune(mended, r)
		text = text[n:]
	}
	return mended
}

// AppendString adds a value to a column of strings, mended to be UTF-8. A cut
// character is mended byte by byte until ReplaceCuts.
func (b *Builder) AppendString(text []byte) {
	if utf8.Valid(text) {
		b.AppendBytes(text)
		return
	}
	var how Mending
	if b.root.Repair != nil {
		how = b.root.Repair(text)
	}
	if how.Cut > 0 {
		if b.cuts == nil {
			b.cuts = map[int]int{}
		}
		b.cuts[b.n] = len(Mend(text[len(text)-how.Cut:], how.Legacy))
	}
	b.AppendBytes(Mend(text, how.Legacy))
}

// ReplaceCuts turns each cut character into one U+FFFD. It is a step of its own
// because a plan's digests are of the bytes before it.
func (b *Builder) ReplaceCuts() {
	for _, node := range b.nodes {
		if node.cuts != nil {
			node.replaceOwnCuts()
		}
	}
}

func (b *Builder) replaceOwnCuts() {
	data := make([]byte, 0, len(b.data))
	start := 0
	for row := range b.n {
		offset := b.offsets[4*(row+1):]
		end := int(binary.LittleEndian.Uint32(offset))
		data = append(data, b.data[start:end-b.cuts[row]]...)
		if b.cuts[row] > 0 {
			data = utf8.AppendRune(data, utf8.RuneError)
		}
		binary.LittleEndian.PutUint32(offset, uint32(len(data)))
		start = end
	}
	b.data, b.cuts = data, nil
}
