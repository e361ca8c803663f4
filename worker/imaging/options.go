package imaging

import (
	"cmp"
	"fmt"
	"image/color"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// Options says which pictures are kept and what is done to them. Strings take
// the values of the flags named, and a limit of zero is no limit.
type Options struct {
	Size         int    // --image_size
	Height       int    // --image_height
	Mode         string // --resize_mode
	BucketStep   int    // --bucket_step
	OnlyIfBigger bool   // --resize_only_if_bigger
	Upscale      string // --upscale_interpolation
	Downscale    string // --downscale_interpolation
	// BorderColor is the colour of borders. Its alpha is ignored.
	BorderColor color.RGBA
	Orient      bool // --exif_orientation
	// ToSRGB converts a picture that is encoded anew by its ICC profile: --color_profiles.
	ToSRGB bool

	Format            string // --encode_format
	Quality           int    // --encode_quality
	SkipReencode      bool   // --skip_reencode
	DisableReencoding bool   // --disable_all_reencoding
	// KeepAny is SkipReencode for a picture of any format, also if it is turned or transparent.
	KeepAny bool

	MinSize        int     // --min_image_size
	MaxArea        float64 // --max_image_area
	MaxAspectRatio float64 // --max_aspect_ratio
	MaxPixels      int64   // --max_pixels

	// Threads is how many goroutines will call Process. It sizes the bound on
	// decoded bytes in flight.
	Threads int
	// MaxMemory is the most bytes that all pictures in work may take together.
	// They wait for each other, and one that needs more by itself fails with
	// ErrNoMemory. With 0, such a picture is tried, while other large ones wait.
	// A limit also tells glibc's malloc to keep no large free blocks.
	MaxMemory int64
}

// lossy reports whether the result is YCbCr, with its chroma at half the size.
func (o *Options) lossy() bool {
	if o.Format == "webp" {
		return o.Quality <= 100
	}
	return o.Format == "jpg"
}

func (o *Options) tooManyPixels(n int64) bool { return o.MaxPixels > 0 && n > o.MaxPixels }

// The longest sides that the formats can hold. PNG's is ours: it bounds the
// weights of a resize.
const (
	maxJPEGSide = 65500
	maxWebPSide = 16383
	maxPNGSide  = 1 << 20
)

func choose[T any](flag, value string, choices map[string]T) (T, error) {
	v, ok := choices[strings.ToLower(value)]
	if !ok {
		return v, fmt.Errorf("--%s %q is not one of %s", flag, value, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	}
	return v, nil
}

// parse checks the options and looks their names up.
func (p *Processor) parse() error {
	o := &p.options
	filters := map[string]raster.Filter{
		"area": raster.Area, "nearest": raster.Nearest, "linear": raster.Linear, "bilinear": raster.Linear,
		"cubic": raster.Cubic, "bicubic": raster.Cubic, "lanczos": raster.Lanczos, "lanczos4": raster.Lanczos,
	}
	modes := map[string]mode{
		"no": {}, "keep_ratio": {fit: shorterSide}, "center_crop": {fit: shorterSide, fills: true},
		"keep_ratio_largest": {fit: longerSide}, "border": {fit: longerSide, fills: true},
		"bucket": {fit: shorterSide, fills: true, buckets: true},
	}
	sides := map[string]int{"jpg": maxJPEGSide, "png": maxPNGSide, "webp": maxWebPSide}
	var modeErr, upErr, downErr, formatErr error
	p.mode, modeErr = choose("resize_mode", o.Mode, modes)
	p.up, upErr = choose("upscale_interpolation", o.Upscale, filters)
	p.down, downErr = choose("downscale_interpolation", o.Downscale, filters)
	p.maxSide, formatErr = choose("encode_format", o.Format, sides)
	if err := cmp.Or(modeErr, upErr, downErr, formatErr); err != nil {
		return err
	}
	o.Format = strings.ToLower(o.Format)
	if o.DisableReencoding {
		return nil
	}

	size, height := strconv.Itoa(o.Size), cmp.Or(o.Height, o.Size)
	if o.Height != 0 {
		size += "x" + strconv.Itoa(o.Height)
	}
	canBeHeld := min(o.Size, height) >= 1 && max(o.Size, height) <= p.maxSide
	choosesBuckets := p.mode.buckets && o.Height == 0
	stepFits := o.BucketStep >= 1 && o.BucketStep <= o.Size
	hasOneShape := p.mode.fills && !o.OnlyIfBigger && !choosesBuckets
	switch {
	case p.mode.fit != noSide && !canBeHeld:
		return fmt.Errorf("--image_size %s is outside 1 to %d, the sizes that %s can hold", size, p.maxSide, o.Format)
	case hasOneShape && o.tooManyPixels(int64(o.Size)*int64(height)):
		return fmt.Errorf("--image_size %s makes every picture larger than --max_pixels %d; raise that", size, o.MaxPixels)
	case choosesBuckets && !stepFits:
		return fmt.Errorf("--bucket_step %d leaves no shape within --image_size %s; give a smaller step, or a larger size", o.BucketStep, size)
	case o.Quality < 0:
		return fmt.Errorf("--encode_quality %d is below 0", o.Quality)
	case o.Format == "png" && o.Quality > 9:
		return fmt.Errorf("for png, --encode_quality is the compression level, 0 to 9, and not %d; try --encode_quality 6", o.Quality)
	case o.Format == "jpg" && o.Quality > 100:
		return fmt.Errorf("for jpg, --encode_quality is 0 to 100, and not %d", o.Quality)
	}
	return nil
}
