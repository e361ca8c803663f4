//go:build !linux

package storage

import (
	"errors"
	"os"
)

const syncsTogether = false

func syncTogether(dir string) error { return syncFolder(dir) }

func renameNew(_, _ string) error { return errors.ErrUnsupported }

func startWriteback(*os.File, int64, int64) {}

func dropCache(*os.File, int64, int64) {}
