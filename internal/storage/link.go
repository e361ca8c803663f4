package storage

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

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
