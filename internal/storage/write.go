package storage

import (
	"context"
	"io"
)

// Write stages a file of any size under the folder scratch, and publishes it unless write fails.
func Write(ctx context.Context, store Store, name, scratch string, write func(io.Writer) error) error {
	staged, err := store.Stage(ctx, name, scratch)
	if err != nil {
		return err
	}
	defer staged.Abort()
	if err := write(staged); err != nil {
		return err
	}
	token, err := staged.Seal()
	if err != nil {
		return err
	}
	return store.Publish(ctx, name, token)
}
