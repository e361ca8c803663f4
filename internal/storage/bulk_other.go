//go:build !linux

package storage

const syncsTogether = false

func syncTogether(dir string) error { return syncFolder(dir) }
