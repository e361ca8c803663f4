package storage

import (
	"cmp"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
)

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

func isWebScheme(scheme string) bool { return scheme == "http" || scheme == "https" }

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
		rest = resolveLinks(absoluteIfPossible(rest))
	}
	return scheme + "://" + strings.TrimSuffix(path.Clean(rest), "/") + "/"
}

// Redact returns a location fit for messages: a web URL loses its password and
// its query, which holds the secret of a signed link.
func Redact(location string) string {
	location = secret.Hide(location) // which also knows those that do not parse
	if scheme, _ := splitScheme(location); !isWebScheme(scheme) {
		return location
	}
	parsed, err := url.Parse(location)
	if err != nil {
		return location
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}

// IsLink reports whether a location is a symbolic link.
func IsLink(location string) bool { return len(LinkTargets(location)) > 0 }

// LinkTargets returns where a symbolic link leads, where that leads if it is a
// link too, and so on. Each is absolute, and has no link but in its last name.
func LinkTargets(location string) (targets []string) {
	const mostHops = 40 // as in Linux
	scheme, path := splitScheme(location)
	for scheme == "" && len(targets) < mostHops {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(realFolder(path), target)
		}
		target = filepath.Clean(target)
		path = filepath.Join(realFolder(target), filepath.Base(target))
		targets = append(targets, path)
	}
	return targets
}

// realFolder is the one that holds a path's last name.
func realFolder(path string) string { return resolveLinks(filepath.Dir(absoluteIfPossible(path))) }

func absoluteIfPossible(path string) string {
	absolute, _ := filepath.Abs(path) // "" without a working folder
	return cmp.Or(absolute, path)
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

// LeadsInto reports whether a location is a link that leads into a folder, or by way of it.
func LeadsInto(folder, location string) bool {
	return slices.ContainsFunc(LinkTargets(location), func(target string) bool {
		return Contains(folder, filepath.Dir(target)) || Contains(folder, target)
	})
}

// Unlink deletes a location if it is a symbolic link, and never what that leads to.
func Unlink(location string) error {
	if !IsLink(location) {
		return nil
	}
	_, path := splitScheme(location)
	err := syscall.Unlink(path)
	if !IsLink(location) { // another process may have been first
		return nil
	}
	return Explain("remove", location, err)
}
