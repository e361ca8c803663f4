package writer

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxKeyBytes leaves room for a clash's suffix and an extension within the 255
// bytes of a file name.
const maxKeyBytes = 200

// A keyer names the rows of one shard.
type keyer struct {
	shard     string
	rowDigits int
	// taken holds fingerprints of the keys so far, where keys are given.
	taken   map[[16]byte]struct{}
	clashes int
}

func newKeyer(name ShardName, rowsPerShard int) *keyer {
	k := &keyer{shard: name.String(), taken: map[[16]byte]struct{}{}}
	if rowsPerShard > 1 {
		k.rowDigits = len(strconv.Itoa(rowsPerShard - 1))
	}
	return k
}

// computed returns the key that a row has by its place.
func (k *keyer) computed(row int) string {
	if k.rowDigits == 0 {
		return k.shard
	}
	number := strconv.Itoa(row)
	return k.shard + strings.Repeat("0", max(k.rowDigits-len(number), 0)) + number
}

// given returns a safe key, unique in the shard, for a row that brings its own.
// Its results are its fixed points, so keys survive a retry.
func (k *keyer) given(row int, text string) string {
	key := safeKey(text)
	if key == "" {
		key = k.computed(row)
	}
	if !k.take(key) {
		k.clashes++
		for ok := false; !ok; ok = k.take(key) {
			key = safeKey(key + "_" + k.computed(row))
		}
	}
	return key
}

func (k *keyer) take(key string) bool {
	sum := sha256.Sum256([]byte(key))
	before := len(k.taken)
	k.taken[[16]byte(sum[:])] = struct{}{}
	return len(k.taken) > before
}

// safeKey makes text fit to name a file and a tar member. webdataset ends a key
// at its first dot, so dots go too.
func safeKey(text string) string {
	key := strings.Map(func(r rune) rune {
		if r == utf8.RuneError || unicode.IsControl(r) || strings.ContainsRune(`./\:*?"<>|`, r) {
			return '_'
		}
		return r
	}, text)
	if len(key) > maxKeyBytes {
		sum := sha256.Sum256([]byte(key))
		tail := "_" + hex.EncodeToString(sum[:8])
		key = strings.ToValidUTF8(key[:maxKeyBytes-len(tail)], "") + tail
	}
	return key
}
