//go:build !linux

package storage

import "os"

func startWriteback(*os.File, int64, int64) {}

func forget(*os.File, int64, int64) {}
