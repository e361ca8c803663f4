//go:build !asan

package raster

const sanitized = false
