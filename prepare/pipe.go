package prepare

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
)

// pipePause is how long a sample waits for a silent writer, before the layout
// is judged by what has come.
const pipePause = 500 * time.Millisecond

// A pipe is a list that comes only once. It keeps what samples have read, so
// that each reader starts from the beginning.
type pipe struct {
	opener func() (*os.File, error)
	chunks chan chunk
	closed chan struct{}

	kept  []byte
	ended error // what follows kept, if that is known
	spent bool
	spool storage.File
}

type chunk struct {
	data []byte
	err  error
}

// pump does the reading, as neither opening nor reading a pipe can be cancelled.
func (p *pipe) pump() {
	file, err := p.opener()
	if err == nil && file != os.Stdin {
		defer func() { _ = file.Close() }() // it was only read
	}
	for buffer := make([]byte, 64<<10); ; {
		var n int
		if err == nil {
			n, err = file.Read(buffer)
		}
		select {
		case p.chunks <- chunk{bytes.Clone(buffer[:n]), err}:
		case <-p.closed:
			return
		}
		if err != nil {
			return
		}
	}
}

func (p *pipe) open(ctx context.Context, sample bool) (io.ReadCloser, error) {
	switch {
	case p.spool != nil:
		return p.openAt(ctx)
	case p.spent:
		return nil, errors.New("a pipe can be read only once; run the command again")
	case p.chunks == nil:
		p.chunks = make(chan chunk, 4)
		go p.pump()
	}
	reader := &pipeReader{pipe: p, ctx: ctx, sample: sample, unread: p.kept}
	if !sample {
		p.kept, p.spent = nil, true
	}
	return io.NopCloser(reader), nil
}

func (p *pipe) openAt(ctx context.Context) (storage.File, error) {
	if p.spool == nil {
		all, err := p.open(ctx, false)
		if err != nil {
			return nil, err
		}
		p.spool, err = table.Spool(all)
		if err != nil {
			return nil, err
		}
	}
	return table.Section(p.spool, p.spool.Size(), nil), nil
}

func (p *pipe) close() error {
	close(p.closed)
	if p.spool != nil {
		return p.spool.Close()
	}
	return nil
}

type pipeReader struct {
	*pipe
	ctx    context.Context
	sample bool
	unread []byte
}

func (r *pipeReader) Read(into []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.ended != nil {
			return 0, r.ended
		}
		var paused <-chan time.Time
		if r.sample {
			paused = time.After(pipePause)
		}
		select {
		case next := <-r.chunks:
			r.unread, r.ended = next.data, next.err
			if r.sample {
				r.kept = append(r.kept, next.data...)
			}
		case <-paused:
			return 0, table.ErrPaused
		case <-r.ctx.Done():
			return 0, r.ctx.Err()
		}
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
