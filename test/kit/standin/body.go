package standin

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"hash/crc32"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
	"golang.org/x/time/rate"
)

// pacedChunk is a turn on a slow link: a few packets, so that bodies share it
// about as evenly as TCP streams do.
const pacedChunk = 4096

// body writes a response as fast as the link and the URL's speed allow.
type body struct {
	http.ResponseWriter
	ctx    context.Context
	limits []*rate.Limiter
	chunk  int
}

func (w *Web) newBody(ctx context.Context, out http.ResponseWriter, speed int) body {
	b := body{ResponseWriter: out, ctx: ctx, chunk: pacedChunk}
	if speed > 0 {
		b.chunk = min(pacedChunk, max(1, speed/20))
		b.limits = append(b.limits, rate.NewLimiter(rate.Limit(speed), b.chunk))
	}
	if w.link != nil {
		b.limits = append(b.limits, w.link)
	}
	return b
}

// send reports whether the client is still there afterwards.
func (b body) send(data []byte) bool {
	if len(b.limits) == 0 {
		_, err := b.Write(data)
		return err == nil
	}
	for chunk := range slices.Chunk(data, b.chunk) {
		for _, limit := range b.limits {
			if err := limit.WaitN(b.ctx, len(chunk)); err != nil {
				return false
			}
		}
		if _, err := b.Write(chunk); err != nil || !b.flush() {
			return false
		}
	}
	return true
}

func (b body) flush() bool { return http.NewResponseController(b.ResponseWriter).Flush() == nil }

// misbehave answers with one of the faults of the package comment.
func misbehave(fault string, b body, req *http.Request, picture []byte) {
	switch fault {
	case "hang":
		<-b.ctx.Done()
	case "drip":
		for b.send([]byte{0xff}) && b.flush() {
			_ = backoff.Sleep(b.ctx, 100*time.Millisecond) // the loop sees the client go
		}
	case "endless":
		filler := make([]byte, 64<<10)
		for more := b.send(picture); more; {
			more = b.send(filler)
		}
	case "bomb":
		b.Header().Set("Content-Encoding", "gzip")
		sendBomb(b)
	case "loop":
		b.Header().Set("Location", req.URL.RequestURI())
		b.WriteHeader(http.StatusFound)
	case "cut":
		b.Header().Set("Content-Length", strconv.Itoa(len(picture)))
		b.send(picture[:len(picture)/2])
		b.flush()
		panic(http.ErrAbortHandler)
	case "html":
		b.Header().Set("Content-Type", "text/html; charset=utf-8")
		b.send([]byte("<!DOCTYPE html>\n<title>Moved</title><p>This picture is no longer here.\n"))
	case "reset":
		b.ctx.Value(connKey{}).(*conn).reset()
	default:
		http.Error(b, "unknown fault "+strconv.Quote(fault), http.StatusBadRequest)
	}
}

// sendBomb sends one valid gzip member of zeros. It compresses only the first
// two pieces and repeats the second, which refers to nothing but zeros.
func sendBomb(b body) {
	const pieces = 1 << 10
	zeros := make([]byte, 1<<20)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	var sum uint32
	for i := range pieces {
		if i < 2 {
			packed.Reset()
			_, _ = packer.Write(zeros) // a buffer takes everything
			_ = packer.Flush()
		}
		sent := b.send(packed.Bytes())
		if !sent {
			return
		}
		sum = crc32.Update(sum, crc32.IEEETable, zeros)
	}
	lastBlock := []byte{1, 0, 0, 0xff, 0xff}
	b.send(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(lastBlock, sum), uint32(pieces*len(zeros))))
}
