package backoff

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestWaitsDoubleUpToTheMost(t *testing.T) {
	b := Backoff{First: time.Second, Most: 5 * time.Second}
	for range 100 {
		for _, want := range []time.Duration{1, 2, 4, 5, 5} {
			if got := b.Next(); got > want*time.Second || got < want*time.Second/2 {
				t.Fatalf("waited %v, want half to all of %d s", got, want)
			}
		}
		b.Reset()
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Sleep(ctx, time.Hour); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}
