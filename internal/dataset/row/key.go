package row

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

// MaxKeyBytes leaves room for an extension in a file name of 255 bytes.
const MaxKeyBytes = 200

// Why a row's key is not the one that was given.
const (
	KeyEmpty = "is empty"
	KeyClash = "clashes with an earlier one of its shard"
)

// Keys names the rows of one shard at a time, so that each key can name a file
// and is unique within the shard.
type Keys struct {
	shardDigits, rowDigits int
	shard                  string
	taken                  map[uint64]struct{} // by hash: a collision only costs a suffix
	buffer                 []byte
}

// NewKeys takes the values of --oom_shard_count and --number_sample_per_shard.
func NewKeys(shardDigits, rowsPerShard int) *Keys {
	return &Keys{shardDigits: shardDigits, rowDigits: Digits(rowsPerShard), taken: map[uint64]struct{}{}}
}

// Digits returns how many follow the shard's name in a computed key.
func Digits(rowsPerShard int) int {
	if rowsPerShard <= 1 {
		return 0
	}
	return len(strconv.Itoa(rowsPerShard - 1))
}

// Begin starts a shard.
func (k *Keys) Begin(shard int) {
	k.shard = fmt.Sprintf("%0*d", k.shardDigits, shard)
	clear(k.taken)
}

// Computed returns the key that a row has by its place.
func (k *Keys) Computed(index int) string {
	if k.rowDigits == 0 {
		return k.shard
	}
	number := strconv.Itoa(index)
	return k.shard + strings.Repeat("0", max(k.rowDigits-len(number), 0)) + number
}

// PlainKey writes a text over buffer with only the characters that a key may have.
func PlainKey(buffer, text []byte) []byte {
	key := buffer[:0]
	for _, r := range string(text) {
		if r != '-' && r != '+' && r != '=' && !unicode.In(r, unicode.L, unicode.N, unicode.M) {
			r = '_'
		}
		if len(key)+utf8.RuneLen(r) > MaxKeyBytes {
			break
		}
		key = utf8.AppendRune(key, r)
	}
	for bytes.HasPrefix(key, []byte("__")) { // webdataset's own members start so
		key = key[1:]
	}
	return key
}

// Make turns any text into a row's key, which is valid until the next call.
// trouble is KeyEmpty, KeyClash or "".
func (k *Keys) Make(text []byte, index int) (key []byte, trouble string) {
	key = PlainKey(k.buffer, text)
	if len(key) == 0 {
		key = append(key, k.Computed(index)...)
		trouble = KeyEmpty
	}
	stem := len(key)
	for try := 1; k.has(key); try++ {
		key = fmt.Appendf(key[:stem], "-%s", k.Computed(index))
		if try > 1 {
			key = fmt.Appendf(key, "-%d", try)
		}
		trouble = KeyClash
	}
	k.take(key)
	k.buffer = key
	return key, trouble
}

// Keep returns the key to save for a row that has one already, from a plan or an
// earlier pass. It stays if it does no harm, and otherwise goes through Make.
// Keep leaves its own results as they are, so keys survive a retry.
func (k *Keys) Keep(given string, index int) (key string, clashed bool) {
	usable := given != "" && !strings.ContainsFunc(given, harmful)
	key = shorten(given)
	if usable && !k.has([]byte(key)) {
		k.take([]byte(key))
		return key, false
	}
	for {
		made, trouble := k.Make([]byte(given), index)
		key = shorten(string(made))
		if len(made) <= MaxKeyBytes || !k.has([]byte(key)) {
			k.take([]byte(key))
			return key, usable || trouble == KeyClash
		}
	}
}

// Has reports whether Keep has given a row of the shard this key.
func (k *Keys) Has(given string) bool { return k.has([]byte(shorten(given))) }

func (k *Keys) has(key []byte) bool {
	_, taken := k.taken[xxh3.Hash(key)]
	return taken
}

func (k *Keys) take(key []byte) { k.taken[xxh3.Hash(key)] = struct{}{} }

// SafeKey reports whether a key that was read from a file may go into a path.
func SafeKey(key string) bool { return len(key) <= MaxKeyBytes && !strings.ContainsFunc(key, harmful) }

// harmful reports whether a character spoils a file's name. webdataset ends a
// key at its first dot.
func harmful(r rune) bool {
	return r == utf8.RuneError || unicode.IsControl(r) || strings.ContainsRune(`./\:*?"<>|`, r)
}

// shorten ends a key that is too long, as a clash can make it, in a hash of the whole.
func shorten(key string) string {
	if len(key) <= MaxKeyBytes {
		return key
	}
	sum := sha256.Sum256([]byte(key))
	tail := "_" + hex.EncodeToString(sum[:8])
	return strings.ToValidUTF8(key[:MaxKeyBytes-len(tail)], "") + tail
}
