package container

import "slices"

// cursor reads big-endian fields. Past the end it reads zeros.
type cursor struct {
	data []byte
	bit  int
}

func (c *cursor) bits(n int) (v uint64) {
	for range n {
		v <<= 1
		if !c.done() {
			v |= uint64(c.data[c.bit/8] >> (7 - c.bit%8) & 1)
		}
		c.bit++
	}
	return v
}

func (c *cursor) flag() bool { return c.bits(1) == 1 }
func (c *cursor) done() bool { return c.bit/8 >= len(c.data) }

// wideIf reads a field of n bits, or of twice as many.
func (c *cursor) wideIf(wide bool, n int) uint64 {
	if wide {
		n *= 2
	}
	return c.bits(n)
}

// slice returns the part of data[from:from+n] that exists.
func slice(data []byte, from, n uint64) []byte {
	data = data[min(from, uint64(len(data))):]
	return data[:min(n, uint64(len(data)))]
}

func after(data []byte, n uint64) []byte { return slice(data, n, uint64(len(data))) }

// maxEntries bounds the boxes of a list and the extents of all items. A phone's
// picture of 48 tiles has under a hundred of each.
const maxEntries = 4096

type box struct {
	name string
	body []byte
}

// isColor reports whether a property describes the colours, in this way.
func (b box) isColor(kind string) bool {
	return b.name == "colr" && string(slice(b.body, 0, 4)) == kind
}

func boxes(rest []byte) (list []box) {
	for len(rest) >= 8 && len(list) < maxEntries {
		c := cursor{data: rest}
		size, header := c.bits(32), uint64(8)
		c.bits(32)
		switch size {
		case 1:
			size, header = c.bits(64), 16
		case 0:
			size = uint64(len(rest))
		}
		if size < header {
			break
		}
		list = append(list, box{string(rest[4:8]), slice(rest, header, size-header)})
		rest = after(rest, size)
	}
	return list
}

func find(list []box, name string) []byte {
	if i := slices.IndexFunc(list, func(b box) bool { return b.name == name }); i >= 0 {
		return list[i].body
	}
	return nil
}
