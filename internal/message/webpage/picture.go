package webpage

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"html/template"
	"image"
	_ "image/gif" // kept bytes may be of any format
	"image/jpeg"
	_ "image/png" // likewise

	_ "golang.org/x/image/bmp" // likewise
	"golang.org/x/image/draw"
	_ "golang.org/x/image/tiff" // likewise
	_ "golang.org/x/image/webp" // likewise

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// Size gives a picture's as it was downloaded, if that is known.
func Size(outcome row.Outcome) string {
	if outcome.OriginalWidth == 0 {
		return ""
	}
	return fmt.Sprintf("%d×%d", outcome.OriginalWidth, outcome.OriginalHeight)
}

// Thumbnail returns a data URL, or "" if there is no preview. It always encodes anew, so
// that no downloaded byte reaches the browser.
func Thumbnail(data []byte) template.URL {
	const (
		side      = 224        // a little over a tile's width
		maxPixels = 25_000_000 // decodes within 200 MB
	)
	config, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil || config.Width < 1 || config.Height < 1 || config.Width > maxPixels/config.Height {
		return ""
	}
	picture, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return ""
	}
	longer := max(config.Width, config.Height, side)
	small := image.NewRGBA(image.Rect(0, 0, max(config.Width*side/longer, 1), max(config.Height*side/longer, 1)))
	draw.Draw(small, small.Bounds(), image.White, image.Point{}, draw.Src)
	draw.BiLinear.Scale(small, small.Bounds(), picture, picture.Bounds(), draw.Over, nil)
	var encoded bytes.Buffer
	if err := jpeg.Encode(&encoded, small, nil); err != nil {
		return ""
	}
	return template.URL("data:image/jpeg;base64," + base64.StdEncoding.EncodeToString(encoded.Bytes()))
}
