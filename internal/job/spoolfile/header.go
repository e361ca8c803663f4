// Package spoolfile is the format of a spool: a header, and a record for each finished row.
package spoolfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Suffix ends the name of a spool.
const Suffix = ".spool"

// The sizes and places are in bytes.
const (
	magic   = "I2DSPOOL"
	Version = 2
	// fixedSize is the whole header of version 1. From version 2 on, the number of
	// slots follows, and the slots.
	fixedSize  = len(magic) + 4 + 4 + 8
	SlotsStart = fixedSize + 4
	SlotSize   = 8
	// maxSlots is far above any machine's threads.
	maxSlots = 1 << 16
)

// A RowID names a row of a shard.
type RowID struct {
	Index int    `json:"row"`
	URL   uint32 `json:"url_crc32c"` // URLSum, so that it never stands for another row
}

// A Header is the start of a spool. Its slots, one for each thread, are the only
// bytes of the file that are ever overwritten.
type Header struct {
	Version, Pass, Shard int
	Slots                int
	Running              []RowID // what the slots hold
}

// ErrNoHeader says that a file holds no rows.
var ErrNoHeader = errors.New("the file does not start as a spool")

// Size is where the first record starts.
func (h Header) Size() int64 {
	if h.Version == 1 {
		return int64(fixedSize)
	}
	return int64(SlotsStart + h.Slots*SlotSize)
}

// Encode leaves the slots empty.
func (h Header) Encode() []byte {
	data := binary.LittleEndian.AppendUint32([]byte(magic), uint32(h.Version))
	data = binary.LittleEndian.AppendUint32(data, uint32(h.Pass))
	data = binary.LittleEndian.AppendUint64(data, uint64(h.Shard))
	data = binary.LittleEndian.AppendUint32(data, uint32(h.Slots))
	return append(data, make([]byte, h.Slots*SlotSize)...)
}

// ReadHeader fails with ErrNoHeader if the header is cut off or garbled.
func ReadHeader(in io.Reader, path string) (Header, error) {
	data, err := readPart(in, fixedSize)
	if err != nil {
		return Header{}, err
	}
	h := Header{
		Version: int(binary.LittleEndian.Uint32(data[len(magic):])),
		Pass:    int(binary.LittleEndian.Uint32(data[len(magic)+4:])),
		Shard:   int(binary.LittleEndian.Uint64(data[len(magic)+8:])),
	}
	switch {
	case string(data[:len(magic)]) != magic || h.Version < 1:
		return Header{}, ErrNoHeader
	case h.Version > Version:
		return Header{}, fmt.Errorf("%s has spool format version %d, and this build reads up to %d; use a newer img2dataset-go", path, h.Version, Version)
	case h.Version == 1:
		return h, nil
	}
	return h, h.readSlots(in)
}

func (h *Header) readSlots(in io.Reader) error {
	count, err := readPart(in, 4)
	if err != nil {
		return err
	}
	h.Slots = int(binary.LittleEndian.Uint32(count))
	if h.Slots > maxSlots {
		return ErrNoHeader
	}
	slots, err := readPart(in, h.Slots*SlotSize)
	if err != nil {
		return err
	}
	for ; len(slots) > 0; slots = slots[SlotSize:] {
		if number := binary.LittleEndian.Uint32(slots); number > 0 {
			h.Running = append(h.Running, RowID{int(number) - 1, binary.LittleEndian.Uint32(slots[4:])})
		}
	}
	return nil
}

func readPart(in io.Reader, size int) ([]byte, error) {
	data := make([]byte, size)
	_, err := io.ReadFull(in, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, ErrNoHeader
	}
	return data, err
}

// EncodeSlot counts rows from 1, so that zeros are an empty slot.
func EncodeSlot(id RowID) (slot [SlotSize]byte) {
	binary.LittleEndian.PutUint32(slot[:], uint32(id.Index+1))
	binary.LittleEndian.PutUint32(slot[4:], id.URL)
	return slot
}
