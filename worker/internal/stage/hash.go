package stage

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// newHash hashes the bytes as downloaded, and holds them to --verify_hash.
func newHash(Setup) (*Stage, error) {
	return &Stage{Run: func(_ context.Context, w *Work) error {
		w.Outcome.Hash = hashOf(w.Layout.Hash, w.Body)
		if w.Verify && !strings.EqualFold(w.Outcome.Hash, strings.TrimSpace(w.ExpectedHash)) {
			return Rejection(row.CauseHashMismatch)
		}
		return nil
	}}, nil
}

// hashOf returns the hex digest under an algorithm's name, or "" for any other.
func hashOf(algorithm string, data []byte) string {
	switch algorithm {
	case "md5":
		sum := md5.Sum(data)
		return hex.EncodeToString(sum[:])
	case "sha256":
		sum := sha256.Sum256(data)
		return hex.EncodeToString(sum[:])
	case "sha512":
		sum := sha512.Sum512(data)
		return hex.EncodeToString(sum[:])
	}
	return ""
}
