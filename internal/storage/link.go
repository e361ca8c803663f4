package storage

import (
	"os"
	"path/filepath"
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
func realFolder(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return resolveLinks(filepath.Dir(path))
}

// LeadsInto reports whether a location is a link that leads into a folder, or by way of it.
func LeadsInto(folder, location string) bool {
	for _, target := range LinkTargets(location) {
		if Contains(folder, filepath.Dir(target)) || Contains(folder, target) {
			return true
		}
	}
	return false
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
