package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/ini.v1"
)

// A profile holds the settings of one section of the AWS files.
type profile map[string]string

func profileName() string { return cmp.Or(os.Getenv("AWS_PROFILE"), "default") }

// loadProfiles merges the AWS config file with the credentials file, which wins.
func loadProfiles() (map[string]profile, error) {
	profiles := map[string]profile{}
	for _, path := range []string{awsFile("AWS_CONFIG_FILE", "config"), awsFile("AWS_SHARED_CREDENTIALS_FILE", "credentials")} {
		text, err := os.ReadFile(path)
		// A job may run under a home folder that is absent or another user's.
		if isAny(err, fs.ErrNotExist, fs.ErrPermission) {
			continue
		}
		if err != nil {
			return nil, Explain("read", path, err)
		}
		file, err := ini.LoadSources(ini.LoadOptions{
			AllowNestedValues: true, SpaceBeforeInlineComment: true, PreserveSurroundedQuote: true,
		}, text)
		if err != nil {
			// The parser's message quotes the line, which may be a secret.
			return nil, fmt.Errorf("%s: %w", path, errProfileSyntax)
		}
		for _, section := range file.Sections() {
			name := strings.TrimSpace(strings.TrimPrefix(section.Name(), "profile "))
			if profiles[name] == nil {
				profiles[name] = profile{}
			}
			maps.Copy(profiles[name], section.KeysHash())
		}
	}
	return profiles, nil
}

var errProfileSyntax = errors.New("a line is neither [profile] nor key = value")

func awsFile(variable, name string) string {
	if path := os.Getenv(variable); path != "" {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return os.DevNull
	}
	return filepath.Join(home, ".aws", name)
}
