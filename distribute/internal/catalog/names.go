package catalog

import (
	"path"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/table"
)

// pictureFormats gives the usual extension for each that a picture may have. Those that we
// cannot decode are among them, so that their rows fail with a cause.
var pictureFormats = map[string]string{
	"jpg": "jpg", "jpeg": "jpg", "jpe": "jpg", "jfif": "jpg", "png": "png", "webp": "webp", "gif": "gif",
	"avif": "avif", "bmp": "bmp", "tif": "tiff", "tiff": "tiff",
	"heic": "", "heif": "", "jxl": "", "jp2": "", "ppm": "", "pgm": "", "pbm": "",
}

// lastExtension is in lower case, and has no dot.
func lastExtension(name string) string {
	return strings.ToLower(strings.TrimPrefix(path.Ext(name), "."))
}

func withoutExtension(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

// extensionOf has its dot, and that of a compression too, as in .tar.gz.
func extensionOf(name string) string {
	plain := table.Uncompressed(name)
	return path.Ext(plain) + name[len(plain):]
}

func isPicture(name string) bool {
	_, known := pictureFormats[lastExtension(name)]
	return known
}

func isSidecar(name string) bool {
	switch lastExtension(name) {
	case "txt", "text", "caption", "cls", "json":
		return true
	}
	return false
}

func isMetadata(name string) bool {
	name = strings.ToLower(path.Base(name))
	return name == "metadata.jsonl" || name == "metadata.csv"
}

func isTable(name string) bool {
	format := table.FormatOf(name)
	return format != "" && format != "txt"
}

// isHidden is true of what tools leave beside people's files, and of our own _job.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || name == "__MACOSX" || name == "@eaDir" || name == "_job"
}

// isNote is true of the files that describe a folder, of which no user needs to hear.
func isNote(name string) bool {
	name = strings.ToLower(path.Base(name))
	for _, start := range []string{"readme", "licen", "dataset_info", "dataset_dict.json", "state.json", "thumbs.db", "_"} {
		if strings.HasPrefix(name, start) {
			return true
		}
	}
	return false
}
