package storage

import (
	"io"
	"io/fs"
	"testing"
)

func readsRanges(t *testing.T, store Store) {
	data := noise(3, 300_000)
	must(t, store.Put(t.Context(), "f", data, 0))
	for _, part := range []span{{0, 1}, {5, 0}, {77, 100_000}, {299_999, 1}, {0, 300_000}} {
		got := make([]byte, part.length)
		wantBytes(t, got, ReadRange(t.Context(), store, "f", part.offset, got), data[part.offset:][:part.length])
	}
	for _, offset := range []int64{299_995, 300_000, 400_000} {
		wantError(t, ReadRange(t.Context(), store, "f", offset, make([]byte, 10)), io.ErrUnexpectedEOF, store.Location("f"))
	}
	wantError(t, ReadRange(t.Context(), store, "absent", 0, make([]byte, 10)), fs.ErrNotExist, store.Location("absent"))
}
