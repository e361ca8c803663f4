package sources

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// shardData matches the paths of the shards' files within a dataset, and of the folders above them.
var shardData = regexp.MustCompile(`^(\d+(\.\w+|_stats\.json|/[^/]+)?|images(/[^/]+){0,2})$`)

// LinkInto returns a file or folder of a source's shards that is a symbolic link into
// a folder, or "". What cannot be listed is left for the export to report.
func LinkInto(folder, source string) string {
	if !storage.IsLocal(source) || !storage.IsLocal(folder) {
		return ""
	}
	return linkBelow(folder, storage.Join(source, ""), "")
}

func linkBelow(folder, source, within string) string {
	entries, _ := os.ReadDir(filepath.Join(source, within))
	for _, entry := range entries {
		name := filepath.Join(within, entry.Name())
		if entry.Type().IsRegular() || !shardData.MatchString(name) {
			continue
		}
		if entry.Type()&fs.ModeSymlink != 0 && storage.LeadsInto(folder, filepath.Join(source, name)) {
			return name
		}
		if link := linkBelow(folder, source, name); link != "" {
			return link
		}
	}
	return ""
}
