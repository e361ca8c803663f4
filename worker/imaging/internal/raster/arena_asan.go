//go:build asan

package raster

// sanitized makes every buffer an allocation of its own under go test -asan,
// which then catches C code that strays from one.
const sanitized = true
