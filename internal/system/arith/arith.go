// Package arith holds the whole-number arithmetic that the standard library lacks.
package arith

// DivideUp returns n/by, rounded up. n must not be negative, and by must be positive.
func DivideUp[T ~int | ~int64](n, by T) T { return (n + by - 1) / by }

// RoundUp returns the least multiple of to that is at least n.
func RoundUp[T ~int | ~int64](n, to T) T { return DivideUp(n, to) * to }
