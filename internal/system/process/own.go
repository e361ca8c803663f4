package process

import "context"

type ownKey struct{}

// Own marks the context of work that has the process to itself. Such work may
// change settings of the whole process, which a library must leave to its caller.
func Own(ctx context.Context) context.Context { return context.WithValue(ctx, ownKey{}, true) }

// Owned reports whether Own has marked the context.
func Owned(ctx context.Context) bool { return ctx.Value(ownKey{}) != nil }
