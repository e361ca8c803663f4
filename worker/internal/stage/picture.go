package stage

import (
	"context"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

// newPicture decodes, filters, resizes, blurs and encodes.
func newPicture(s Setup) (*Stage, error) { return makePicture(s, false) }

func newCheckedPicture(s Setup) (*Stage, error) { return makePicture(s, s.Config.DisableAllReencoding) }

func makePicture(s Setup, keepAny bool) (*Stage, error) {
	c := s.Config
	border, err := c.Border()
	if err != nil {
		return nil, err
	}
	processor, err := imaging.New(imaging.Options{
		Size: c.ImageSize, Height: c.ImageHeight, Mode: c.ResizeMode, BucketStep: c.BucketStep, OnlyIfBigger: c.ResizeOnlyIfBigger,
		Upscale: c.UpscaleInterpolation, Downscale: c.DownscaleInterpolation,
		BorderColor: border, Orient: c.EXIFOrientation, ToSRGB: c.ColorProfiles != "ignore",
		Format: c.EncodeFormat, Quality: c.EncodeQuality,
		SkipReencode: c.SkipReencode, DisableReencoding: c.DisableAllReencoding && !keepAny, KeepAny: keepAny,
		MinSize: c.MinImageSize, MaxArea: c.MaxImageArea, MaxAspectRatio: c.MaxAspectRatio,
		MaxPixels: c.MaxPixels, Threads: s.Threads, MaxMemory: s.Memory,
	})
	if err != nil {
		return nil, err
	}
	return &Stage{Screen: processor.Screen, Run: func(ctx context.Context, w *Work) error {
		picture, err := processor.ProcessWith(ctx, w.buffer, w.Body, w.Boxes, w.viewer)
		w.picture = picture
		o := &w.Outcome
		o.Image, o.Extension = picture.Data, picture.Extension
		o.Width, o.Height = picture.Width, picture.Height
		o.OriginalWidth, o.OriginalHeight = picture.OriginalWidth, picture.OriginalHeight
		return err
	}}, nil
}
