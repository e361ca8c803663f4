package sources

import "github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"

// originOf returns how the pictures of all the shards were made, for the export's card.
func originOf(shards []shard) (origin manifest.Origin) {
	seen := map[*manifest.Manifest]bool{}
	for _, s := range shards {
		if s.files != nil {
			return manifest.Origin{Unknown: "some pictures came from files, and not from URLs"}
		}
		at := manifest.PartOf(s.parts, s.Name.ID)
		if at < 0 || s.byImg2dataset {
			return manifest.Unrecorded
		}
		if part := &s.parts[at]; !seen[part] {
			seen[part] = true
			origin = origin.With(manifest.OriginOf(*part))
		}
	}
	return origin
}
