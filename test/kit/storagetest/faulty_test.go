package storagetest

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

func commit(ctx context.Context, store storage.Store) error {
	staged, err := store.Stage(ctx, "f", "scratch")
	if err != nil {
		return err
	}
	defer staged.Abort()
	if _, err := staged.Write([]byte("data")); err != nil {
		return err
	}
	token, err := staged.Seal()
	if err != nil {
		return err
	}
	return store.Publish(ctx, "f", token)
}

func fresh(t *testing.T) (faulty *Faulty, published func() bool) {
	inner, err := storage.Open(t.Context(), t.TempDir(), storage.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return NewFaulty(inner), func() bool {
		_, err := inner.Stat(t.Context(), "f")
		return err == nil
	}
}

func TestCrashAtEachStep(t *testing.T) {
	for at := 1; at <= 4; at++ {
		for _, after := range []bool{false, true} {
			store, published := fresh(t)
			store.Inject(Fault{At: at, After: after, Crash: true})
			if err := commit(t.Context(), store); !errors.Is(err, ErrInjected) || published() != (at == 4 && after) {
				t.Errorf("step %d, after %v: %v, published %v", at, after, err, published())
			}
			if store.Put(t.Context(), "g", nil, 0) == nil {
				t.Error("a crashed store went on")
			}
			if err := commit(t.Context(), store.Store); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestBlockHoldsAStep(t *testing.T) {
	store, published := fresh(t)
	release, done := make(chan struct{}), make(chan error)
	reached := store.Inject(Fault{Match: func(s Step) bool { return s.Op == "Publish" }, Block: release})
	go func() { done <- commit(t.Context(), store) }()
	<-reached
	if published() {
		t.Error("the held step took effect")
	}
	close(release)
	if err := <-done; err != nil || !published() {
		t.Errorf("after release: %v", err)
	}
	if got := fmt.Sprint(store.Steps()); got != "[1:Stage(f) 2:Write(f) 3:Seal(f) 4:Publish(f) 5:Abort(f)]" {
		t.Errorf("the steps were %s", got)
	}
}
