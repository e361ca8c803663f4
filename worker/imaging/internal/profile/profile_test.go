package profile

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// made returns the profiles of a Python expression, by their names.
func made(t testing.TB, expression string) map[string][]byte {
	dir := t.TempDir()
	testenv.Python(t, `
import sys
exec(open("testdata/profiles.py").read())
for name, data in (`+expression+`).items(): open(sys.argv[1] + "/" + name, "wb").write(data)`, dir)
	entries, _ := os.ReadDir(dir)
	profiles := map[string][]byte{}
	for _, entry := range entries {
		profiles[entry.Name()], _ = os.ReadFile(filepath.Join(dir, entry.Name()))
	}
	if len(profiles) == 0 {
		t.Fatal("no profile was made")
	}
	return profiles
}

func TestTheCacheIsBounded(t *testing.T) {
	adobe := made(t, "profiles")["adobe"]
	var cache Cache
	first := cache.Transform(adobe)
	if first == nil || cache.Transform(slices.Clone(adobe)) != first {
		t.Fatal("a profile was read twice")
	}
	const others = 1000
	for i := range others {
		cache.Transform(slices.Concat(adobe, []byte{byte(i), byte(i >> 8)}))
	}
	again := cache.Transform(adobe)
	if again == first || !reflect.DeepEqual(again, first) {
		t.Errorf("after %d others, the first is still held, or is read in another way", others)
	}
}

func FuzzTransform(f *testing.F) {
	for _, data := range made(f, `profiles | like_srgb | broken | {"small": small_inks}`) {
		f.Add(data)
	}
	arena := new(raster.Arena)
	f.Cleanup(arena.Close)
	f.Fuzz(func(t *testing.T, data []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		transform := new(Cache).Transform(data)
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; took > 32<<20 {
			t.Errorf("a profile of %d bytes took %d", len(data), took)
		}
		if transform == nil {
			return
		}
		defer arena.Reset()
		m := raster.NewImage(arena, raster.RGB, 256, 1)
		m.Black = raster.NewImage(arena, raster.Gray, 256, 1)
		for _, p := range append(m.Planes[:], m.Black.Planes[0]) {
			for x := range p.W {
				p.Row(0)[x] = byte(x)
			}
		}
		transform.Apply(m)
	})
}
