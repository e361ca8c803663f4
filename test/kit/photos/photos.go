// Package photos cuts the benchmark's sets of pictures from real photographs,
// and measures what libjpeg alone takes for them.
package photos

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gen2brain/avif"
	"github.com/gen2brain/webp"
	"golang.org/x/sync/errgroup"
)

// wallpapers is the part of Debian's mate-backgrounds that holds photographs.
// The rest of it is drawn, and compresses quite differently.
const wallpapers = "/usr/share/backgrounds/mate/nature"

// Sources lists the JPEG and PNG files under dir, or if that is empty the
// photographs among Debian's wallpapers.
func Sources(dir string) ([]string, error) {
	advice := "name a folder of photographs with --images"
	if dir == "" {
		dir, advice = wallpapers, "install mate-backgrounds, or "+advice
	}
	var found []string
	err := filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && slices.Contains([]string{".jpg", ".jpeg", ".png"}, strings.ToLower(filepath.Ext(path))) {
			found = append(found, path)
		}
		return err
	})
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("%s holds no JPEG or PNG file", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, advice)
	}
	return found, nil
}

// recipe describes one picture of a set.
type recipe struct {
	w, h      int
	extension string
	jpeg      jpegOptions
	detailed  bool
	bytes     int // if set, the JPEG quality is the one that comes nearest
}

type jpegOptions struct {
	quality                 int
	subsampled, progressive bool
}

// formatOf deals out 72% JPEG, 12% PNG, 14% WebP and 2% AVIF, exactly in every 50 pictures.
func formatOf(i int) string {
	switch share := i % 50; {
	case share < 36:
		return "jpeg"
	case share < 42:
		return "png"
	case share < 49:
		return "webp"
	}
	return "avif"
}

func recipeFor(set string, rng *rand.Rand) (recipe, error) {
	r := recipe{w: 500, h: 333 + rng.IntN(84), extension: set, detailed: set != "large" && set != "mixed"}
	switch set {
	case "png", "webp", "avif":
	case "jpeg":
		r.extension, r.bytes, r.jpeg.subsampled = "jpg", 80_000+rng.IntN(60_000), rng.IntN(10) == 0
	case "large":
		r.w = 2400 + rng.IntN(1700)
		r.h, r.extension, r.jpeg = r.w*3/4, "jpg", jpegOptions{quality: 85 + rng.IntN(11), subsampled: rng.IntN(4) > 0}
	case "mixed":
		// As on the web: half are under 500 pixels and one in thirty is over 2,000.
		r.w = min(max(int(500*math.Exp(0.75*rng.NormFloat64())), 100), 4000)
		r.h = r.w * (56 + rng.IntN(45)) / 100
		r.jpeg = jpegOptions{quality: 75 + rng.IntN(21), subsampled: rng.IntN(10) < 7, progressive: rng.IntN(4) == 0}
		switch share := rng.IntN(100); {
		case share < 82:
			r.extension = "jpg"
		case share < 94:
			r.extension = "png"
		default:
			r.extension = "webp"
		}
	default:
		return r, fmt.Errorf("no set of pictures is called %q; there are jpeg, mixed, large, png, webp, avif and formats", set)
	}
	if rng.IntN(4) == 0 {
		r.w, r.h = r.h, r.w
	}
	return r, nil
}

// Cut writes n pictures of a set into outDir, named by number. The sets are
// jpeg (about 500x375 and 110 KB, mostly 4:4:4 baseline), mixed (100 to 4,000
// pixels; baseline and progressive JPEG, PNG and WebP), large (baseline JPEG of 4
// to 12 megapixels), png, webp and avif at the size of jpeg, and formats, which mixes
// those four. The same sources always give the same pictures.
func Cut(sources []string, set string, n int, outDir string) error {
	if len(sources) == 0 {
		return errors.New("no photographs to cut from")
	}
	if err := os.MkdirAll(outDir, 0o777); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for first, path := range sources[:min(len(sources), max(n, 0))] {
		group.Go(func() error {
			photo, err := load(path)
			for i := first; i < n && err == nil; i += len(sources) {
				err = photo.write(set, i, outDir)
			}
			return err
		})
	}
	return group.Wait()
}

func (p *photograph) write(set string, i int, outDir string) error {
	r, rng, err := recipeAt(set, i)
	if err != nil {
		return err
	}
	file, err := r.encode(p.cut(rng, r.w, r.h, r.detailed))
	if err != nil {
		return err
	}
	return os.WriteFile(r.path(outDir, i), file, 0o666)
}

func recipeAt(set string, i int) (recipe, *rand.Rand, error) {
	if set == "formats" {
		set = formatOf(i)
	}
	rng := rand.New(rand.NewPCG(uint64(i), 0x9407))
	r, err := recipeFor(set, rng)
	return r, rng, err
}

func (r recipe) path(dir string, i int) string {
	return filepath.Join(dir, fmt.Sprintf("%06d.%s", i, r.extension))
}

// Convert is Cut with sources from all over their list, taken whole. For JPEG their files
// are taken as they are.
func Convert(sources []string, set string, n int, outDir string) error {
	if err := os.MkdirAll(outDir, 0o777); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range n {
		group.Go(func() error {
			r, _, err := recipeAt(set, i)
			if err != nil {
				return err
			}
			file, err := r.convert(sources[i*len(sources)/n])
			if err != nil {
				return err
			}
			return os.WriteFile(r.path(outDir, i), file, 0o666)
		})
	}
	return group.Wait()
}

func (r recipe) convert(path string) ([]byte, error) {
	if r.extension == "jpg" && !strings.EqualFold(filepath.Ext(path), ".png") {
		return os.ReadFile(path)
	}
	photo, err := load(path)
	if err != nil {
		return nil, err
	}
	return r.encode(photo.scales[0])
}

func (r recipe) encode(m *image.RGBA) (_ []byte, err error) {
	var out bytes.Buffer
	switch {
	case r.extension == "png":
		err = png.Encode(&out, m)
	case r.extension == "webp":
		err = webp.Encode(&out, m, webp.Options{Quality: 80, Method: 2})
	case r.extension == "avif":
		err = avif.Encode(&out, m)
	case r.bytes == 0:
		return encodeJPEG(m, r.jpeg)
	default:
		return r.encodeToSize(m)
	}
	return out.Bytes(), err
}

func (r recipe) encodeToSize(m *image.RGBA) (best []byte, err error) {
	off := func(file []byte) int { return max(len(file)-r.bytes, r.bytes-len(file)) }
	for low, high := 70, 100; low <= high; {
		r.jpeg.quality = (low + high) / 2
		file, err := encodeJPEG(m, r.jpeg)
		if err != nil {
			return nil, err
		}
		if best == nil || off(file) < off(best) {
			best = file
		}
		if len(file) < r.bytes {
			low = r.jpeg.quality + 1
		} else {
			high = r.jpeg.quality - 1
		}
	}
	return best, nil
}
