//go:build !linux

package storage

import "errors"

func renameNew(_, _ string) error { return errors.ErrUnsupported }
