package prepare

import (
	"bytes"
	"fmt"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

// maxKeyBytes leaves room for a suffix and an extension in a file name of 255.
const maxKeyBytes = 200

// A keyMaker turns the cells of --key_col into names that are safe, and unique
// within a shard.
type keyMaker struct {
	shardDigits, rowDigits int
	shard                  int
	taken                  map[uint64]struct{} // by hash: a collision only costs a suffix
	key                    []byte
}

func newKeyMaker(c Config) keyMaker {
	k := keyMaker{shardDigits: c.OOMShardCount, taken: map[uint64]struct{}{}}
	if c.NumberSamplePerShard > 1 {
		k.rowDigits = len(strconv.Itoa(c.NumberSamplePerShard - 1))
	}
	return k
}

func (k *keyMaker) begin(shard int) {
	k.shard = shard
	clear(k.taken)
}

// appendPlace appends the key that the row would have without --key_col.
func (k *keyMaker) appendPlace(key []byte, row int) []byte {
	key = fmt.Appendf(key, "%0*d", k.shardDigits, k.shard)
	if k.rowDigits > 0 {
		key = fmt.Appendf(key, "%0*d", k.rowDigits, row)
	}
	return key
}

// next returns a row's key, valid until the next, and why it is not the cell's
// own if the user should know.
func (k *keyMaker) next(cell []byte, row int) (key []byte, trouble string) {
	key = k.key[:0]
	for _, r := range string(cell) {
		// webdataset ends a key at its first dot, and a slash makes a folder.
		if r != '-' && r != '+' && r != '=' && !unicode.In(r, unicode.L, unicode.N, unicode.M) {
			r = '_'
		}
		if len(key)+utf8.RuneLen(r) > maxKeyBytes {
			break
		}
		key = utf8.AppendRune(key, r)
	}
	for bytes.HasPrefix(key, []byte("__")) { // webdataset's own members start so
		key = key[1:]
	}
	if len(key) == 0 {
		key, trouble = k.appendPlace(key, row), "is empty"
	}
	for stem, try := len(key), 1; !k.take(key); try++ {
		key, trouble = k.appendPlace(append(key[:stem], '-'), row), "clashes with an earlier one of its shard"
		if try > 1 {
			key = fmt.Appendf(key, "-%d", try)
		}
	}
	k.key = key
	return key, trouble
}

func (k *keyMaker) take(key []byte) bool {
	before := len(k.taken)
	k.taken[xxh3.Hash(key)] = struct{}{}
	return len(k.taken) > before
}
