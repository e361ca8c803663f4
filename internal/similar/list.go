package similar

import (
	"context"
	"encoding/binary"
)

const (
	hashBytes  = 8
	entryBytes = hashBytes + 4
)

// A list is distinct hashes in memory or in a file. A hash's rank is its place there.
type list struct {
	count int
	read  func(ctx context.Context, offset int64, into []byte) error
}

type entry struct {
	hash look
	rank uint32
}

func listOf(data []byte) list {
	return list{len(data) / hashBytes, func(ctx context.Context, offset int64, into []byte) error {
		copy(into, data[offset:])
		return ctx.Err()
	}}
}

// each visits the hashes in order.
func (l list) each(ctx context.Context, visit func(entry) error) error {
	const perRead = 1 << 19
	room := make([]byte, min(l.count, perRead)*hashBytes)
	for start := 0; start < l.count; start += perRead {
		count := min(l.count-start, perRead)
		if err := l.read(ctx, int64(start)*hashBytes, room[:count*hashBytes]); err != nil {
			return err
		}
		for i := range count {
			hash := look(binary.LittleEndian.Uint64(room[i*hashBytes:]))
			if err := visit(entry{hash, uint32(start + i)}); err != nil {
				return err
			}
		}
	}
	return nil
}
