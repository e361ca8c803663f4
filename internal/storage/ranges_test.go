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
		wantBytes(t, got, store.ReadRange(t.Context(), "f", part.offset, got), data[part.offset:][:part.length])
	}
	for _, offset := range []int64{299_995, 300_000, 400_000} {
		wantError(t, store.ReadRange(t.Context(), "f", offset, make([]byte, 10)), io.ErrUnexpectedEOF, store.Location("f"))
	}
	wantError(t, store.ReadRange(t.Context(), "absent", 0, make([]byte, 10)), fs.ErrNotExist, store.Location("absent"))
}
