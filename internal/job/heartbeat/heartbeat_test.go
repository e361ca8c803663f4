package heartbeat

import (
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

func TestABeatAgesByEitherClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		store, err := storage.Open(ctx, t.TempDir(), storage.Options{})
		if err != nil {
			t.Fatal(err)
		}
		beats := NewFolder[int](store, "beats", ".json")
		read := func() Found[int] {
			all, err := beats.All(ctx)
			if err != nil || len(all) != 1 {
				t.Fatalf("got %v, %v", all, err)
			}
			return all[0]
		}
		for count := range 3 {
			if err := beats.Put(ctx, "a", count); err != nil {
				t.Fatal(err)
			}
			if found := read(); found.Beat != count || !found.Within(time.Minute, time.Time{}) {
				t.Fatalf("a beat that changes is stale: %+v", found)
			}
			time.Sleep(59 * time.Second)
		}
		if found := read(); !found.Within(time.Minute, found.Time) || found.Within(time.Minute, found.Time.Add(time.Minute)) {
			t.Errorf("the store's clock does not decide: %+v", found)
		}
		time.Sleep(time.Second)
		if found := read(); found.Within(time.Minute, time.Time{}) || found.Within(time.Minute, found.Time.Add(-time.Hour)) {
			t.Errorf("a beat that stands still is fresh: %+v", found)
		}
	})
}

func TestOnlyLastingTroubleEndsAHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		beats := 0
		err := Keep(t.Context(), time.Second, func() error {
			beats++
			if beats == 5 {
				return nil
			}
			return io.ErrShortWrite
		})
		if !errors.Is(err, io.ErrShortWrite) || beats != 10 {
			t.Errorf("ended after %d beats with %v", beats, err)
		}
	})
}
