package storage

import (
	"context"
	"errors"
)

func openS3(string, Options) (Store, error) { return nil, errors.ErrUnsupported }

type web struct{}

func newWeb() web { return web{} }

func (web) Open(context.Context, string) (File, error) { return nil, errors.ErrUnsupported }
func (web) Stat(context.Context, string) (Info, error) { return Info{}, errors.ErrUnsupported }
