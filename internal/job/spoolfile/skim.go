package spoolfile

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// Skim notes how the rows of a first pass ended, by their numbers. It reads only the start
// of each record, a window at a time, so it does not notice damage within one.
func Skim(ctx context.Context, file io.ReaderAt, size int64, window int, rows map[int]row.Status) {
	const enough = 64 // for a frame, and a record's first numbers
	in := bufio.NewReaderSize(io.NewSectionReader(file, 0, size), window)
	h, err := ReadHeader(in, "")
	if err != nil || h.Pass != 1 {
		return
	}
	for offset := h.Size(); ctx.Err() == nil; {
		start, _ := in.Peek(enough) // less at the end
		if len(start) <= FrameSize {
			return
		}
		length := FrameSize + int64(binary.LittleEndian.Uint32(start))
		offset += length
		var r Record
		(&fields{rest: start[FrameSize:]}).numbers(&r)
		if offset > size || !row.Valid(r.Status) {
			return
		}
		rows[r.Index] = r.Status
		if length <= int64(in.Buffered()) {
			_, _ = in.Discard(int(length)) // it is there
		} else {
			in.Reset(io.NewSectionReader(file, offset, size-offset))
		}
	}
}
