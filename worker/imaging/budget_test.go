package imaging

import (
	"context"
	"errors"
	"image"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

func grayPNG(t testing.TB, side int) []byte {
	return encodePixels(t, image.NewGray(image.Rect(0, 0, side, side)))
}

func wantFreeBudget(t testing.TB, p *Processor) {
	t.Helper()
	b := p.budget
	if !b.large.TryAcquire(b.largeSize) || b.all != nil && !b.all.TryAcquire(b.limit) {
		t.Error("a picture kept its share of the budget")
	}
}

// start processes a picture in a synctest bubble until it is done or must wait.
func start(ctx context.Context, p *Processor, src []byte, see func(View)) chan error {
	result := make(chan error, 1)
	go func() {
		_, err := p.ProcessWith(ctx, nil, src, nil, Viewer{See: see})
		result <- err
	}()
	synctest.Wait()
	return result
}

func TestOnlyLargePicturesWaitWithNoLimit(t *testing.T) {
	small, large := testpic.JPEG(1, 500, 375), grayPNG(t, 1500)
	synctest.Test(t, func(t *testing.T) {
		p := processor(t, func(o *Options) { o.Mode = "no" })
		if !p.budget.large.TryAcquire(p.budget.largeSize) {
			t.Fatal("the budget is not free")
		}
		if err := <-start(t.Context(), p, small, nil); err != nil {
			t.Errorf("a small picture: %v", err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancelled, waiting := start(ctx, p, large, nil), start(t.Context(), p, large, nil)
		cancel()
		if err := <-cancelled; !errors.Is(err, context.Canceled) {
			t.Errorf("with no memory free: %v", err)
		}
		p.budget.large.Release(p.budget.largeSize)
		if err := <-waiting; err != nil {
			t.Errorf("once memory is free: %v", err)
		}
		wantFreeBudget(t, p)
	})
}

func TestPicturesWaitForEachOtherUnderALimit(t *testing.T) {
	src := grayPNG(t, 100)
	synctest.Test(t, func(t *testing.T) {
		p := processor(t, func(o *Options) { o.MaxMemory = 8 << 20 })
		proceed := make(chan struct{})
		first := start(t.Context(), p, src, func(View) { <-proceed })
		second := start(t.Context(), p, src, nil)
		if len(second) > 0 {
			t.Error("the second picture did not wait")
		}
		close(proceed)
		if err := errors.Join(<-first, <-second); err != nil {
			t.Error(err)
		}
		wantFreeBudget(t, p)
	})
}

func TestPictureBeyondTheLimitFailsAtOnce(t *testing.T) {
	p := processor(t, func(o *Options) { o.Mode, o.MaxMemory = "no", 64<<20 })
	for name, src := range map[string][]byte{
		"16-bit PNG": pngOf(9000, 9000, 16, chunk{"IDAT", "none"}),
		"GIF":        []byte("GIF89a\x00\x20\x00\x20\x00\x00\x00"),
		"TIFF":       tiffOf(entry{256, 3, 1, "\x00\x20"}, entry{257, 3, 1, "\x00\x20"}, entry{258, 3, 1, "\x08"}, entry{262, 3, 1, "\x01"}),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := p.Process(t.Context(), nil, src, nil)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrNoMemory) || allocated > 1<<20 {
			t.Errorf("%s: %v, after allocating %d bytes", name, err, allocated)
		}
		wantError(t, err, "not enough memory for the image")
	}
	_, err := process(t, grayPNG(t, 8), func(o *Options) { o.Size, o.MaxMemory = 8000, 64<<20 })
	if !errors.Is(err, ErrNoMemory) {
		t.Errorf("a small picture with a huge result: %v", err)
	}
	wantFreeBudget(t, p)
}

var garbage []byte

func TestMuchGarbageGoesBackToTheSystem(t *testing.T) {
	const size = 2 * muchMemory
	var during, after runtime.MemStats
	err := newBudget(1, 0).spend(t.Context(), footprint{garbage: size}, func() error {
		garbage = make([]byte, size)
		runtime.ReadMemStats(&during)
		garbage = nil
		return nil
	})
	runtime.ReadMemStats(&after)
	held := func(s runtime.MemStats) int64 { return int64(s.HeapSys - s.HeapReleased) }
	if returned := held(during) - held(after); err != nil || returned < size*3/4 || garbage != nil {
		t.Errorf("%d of %d bytes went back: %v", returned, size, err)
	}
}
