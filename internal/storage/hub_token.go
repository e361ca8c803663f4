package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/system/textfile"
)

// A hubToken is the user's login. Messages may show its origin, never its secret.
type hubToken struct{ secret, origin string }

// findHubToken looks where huggingface_hub does. To have none is no error.
func findHubToken() (hubToken, error) {
	if slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) {
		return hubToken{}, nil
	}
	for _, variable := range []string{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"} {
		if text := os.Getenv(variable); strings.TrimSpace(text) != "" {
			return newHubToken(text, variable)
		}
	}
	file := hubTokenFile()
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return hubToken{}, nil
	}
	if err != nil {
		return hubToken{}, fmt.Errorf("the Hub's token cannot be read (%w); mend that, or set HF_TOKEN", err)
	}
	return newHubToken(textfile.Decode(string(data)), file)
}

func newHubToken(text, origin string) (hubToken, error) {
	secret := strings.TrimSpace(text)
	if strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return hubToken{}, fmt.Errorf("%s holds more than a token; set HF_TOKEN to the token alone", origin)
	}
	return hubToken{secret, origin}, nil
}

func hubTokenFile() string {
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache") // on macOS too
	folder := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cache, "huggingface"))
	file := os.ExpandEnv(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(folder, "token")))
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		home, _ := os.UserHomeDir() // without a home there is no token in it
		return filepath.Join(home, rest)
	}
	return file
}
