package row

import (
	"path"
	"slices"
	"strings"
)

// DecodedExtensions are the usual extensions of the formats that we decode.
var DecodedExtensions = []string{"jpg", "png", "webp", "gif", "avif", "bmp", "tiff"}

// IsPictureName reports whether a name ends, in any case, as a picture of those formats does.
func IsPictureName(name string) bool {
	extension := strings.ToLower(strings.TrimPrefix(path.Ext(name), "."))
	return extension == "jpeg" || extension == "tif" || slices.Contains(DecodedExtensions, extension)
}
