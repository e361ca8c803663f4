package storage

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
)

const storeChoices = "a folder, or an s3:// or gs:// URL"

// Open returns the store at a folder, a file:// URL, s3://bucket/prefix or
// gs://bucket/prefix. The folder need not exist, and nothing is created or contacted.
func Open(_ context.Context, location string, options Options) (Store, error) {
	switch scheme, rest := splitScheme(location); scheme {
	case "":
		if rest == "" {
			return nil, fmt.Errorf("%q names no folder; give %s", location, storeChoices)
		}
		return newDisk(rest), nil
	case "s3":
		store, err := openS3(rest, options)
		if err != nil {
			return nil, err
		}
		return store, nil
	case "gs":
		return openGCS(rest)
	default:
		return nil, unsupported(location, storeChoices)
	}
}

// OpenFile opens one file by its path or its hf://, s3://, gs://, http:// or https:// URL.
// Size is -1 for a pipe, and where a server does not tell. Reads of a remote
// file end with ctx.
func OpenFile(ctx context.Context, location string, options Options) (File, error) {
	store, name, err := holder(location, options)
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, name)
}

// Stat describes what OpenFile would open, or a folder.
func Stat(ctx context.Context, location string, options Options) (Info, error) {
	store, name, err := holder(location, options)
	if err != nil {
		return Info{}, err
	}
	return store.Stat(ctx, name)
}

// reader is the part of a Store that a web server can be too.
type reader interface {
	Open(ctx context.Context, name string) (File, error)
	Stat(ctx context.Context, name string) (Info, error)
}

// holder returns what holds the file at location, and the file's name there.
func holder(location string, options Options) (reader, string, error) {
	switch scheme, rest := splitScheme(location); scheme {
	case "":
		return newDisk(rest), "", nil
	case "s3":
		store, err := openS3(rest, options)
		return store, "", err
	case "gs":
		store, err := openGCS(rest)
		return store, "", err
	case "http", "https":
		return newWeb(), location, nil
	case "hf":
		if options.Hub == nil {
			return NewHub(nil, nil), location, nil
		}
		return options.Hub, location, nil
	default:
		return nil, "", unsupported(location, "a path, or an hf://, s3://, gs://, http:// or https:// URL")
	}
}

func unsupported(location, choices string) error {
	scheme, rest := splitScheme(location)
	hint := ""
	switch scheme {
	case "gcs":
		hint = fmt.Sprintf(" (write gs://%s)", rest)
	case "s3a", "s3n":
		hint = fmt.Sprintf(" (write s3://%s)", rest)
	case "hf":
		hint = " (only lists can be on the Hub)"
	}
	return fmt.Errorf("%s: %s:// is not supported here; give %s%s", Redact(location), scheme, choices, hint)
}

// splitScheme returns a URL's scheme in lower case and what follows "://". A
// path and a file:// URL give no scheme, and the path.
func splitScheme(location string) (scheme, rest string) {
	scheme, rest, found := strings.Cut(location, "://")
	scheme = strings.ToLower(scheme)
	if !found || scheme == "" || strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+-") != "" {
		return "", location
	}
	if scheme != "file" {
		return scheme, rest
	}
	// Like Python's fsspec, which recipes were written for, take the path as typed.
	if strings.HasPrefix(rest, "localhost/") {
		rest = strings.TrimPrefix(rest, "localhost")
	}
	return "", rest
}

// IsLocal reports whether location is on a file system of this machine.
func IsLocal(location string) bool {
	scheme, _ := splitScheme(location)
	return scheme == ""
}

// IsStream reports whether a location can be read only once, and only by this process.
func IsStream(location string) bool {
	if location == "-" || location == "/dev/stdin" || strings.HasPrefix(location, "/dev/fd/") || strings.HasPrefix(location, "/proc/self/") {
		return true
	}
	info, err := os.Stat(location)
	return err == nil && info.Mode()&os.ModeNamedPipe != 0
}

// Join returns the location of name, which uses slashes, within a folder.
func Join(location, name string) string {
	scheme, rest := splitScheme(location)
	switch {
	case scheme == "":
		return filepath.Join(rest, filepath.FromSlash(name))
	case name == "":
		return location
	default:
		return strings.TrimRight(location, "/") + "/" + strings.TrimLeft(name, "/")
	}
}

// Absolute makes a path, or a file:// URL, into an absolute path. Other URLs
// stay as they are.
func Absolute(location string) (string, error) {
	if scheme, rest := splitScheme(location); scheme == "" {
		return filepath.Abs(rest)
	}
	return location, nil
}

// Contains reports whether inner is outer or lies inside it, also by way of
// symbolic links. Neither needs to exist.
func Contains(outer, inner string) bool {
	return strings.HasPrefix(canonical(inner), canonical(outer))
}

// canonical gives equal strings, ending in a slash, for equal locations.
func canonical(location string) string {
	scheme, rest := splitScheme(location)
	if scheme == "" {
		if absolute, err := filepath.Abs(rest); err == nil {
			rest = absolute
		}
		rest = resolveLinks(rest)
	}
	return scheme + "://" + strings.TrimSuffix(path.Clean(rest), "/") + "/"
}

// resolveLinks follows the links in as much of a path as exists.
func resolveLinks(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	parent := filepath.Dir(name)
	if parent == name {
		return name
	}
	return filepath.Join(resolveLinks(parent), filepath.Base(name))
}

// Redact returns a location fit for messages: a web URL loses its password and
// its query, which holds the secret of a signed link.
func Redact(location string) string {
	location = secret.Hide(location) // which also knows those that do not parse
	if scheme, _ := splitScheme(location); scheme != "http" && scheme != "https" {
		return location
	}
	parsed, err := url.Parse(location)
	if err != nil {
		return location
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}
