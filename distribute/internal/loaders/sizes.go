package loaders

import (
	"bytes"
	"encoding/json"
	"maps"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// SizesName is the file in which open_clip looks up each shard that it is given.
const SizesName = "sizes.json"

// sizes has the number of samples in each shard, by the name of its file.
type sizes map[string]int

func (c *census) sizes() sizes {
	all := make(sizes, len(c.shards))
	for _, s := range c.shards {
		all[s.file()] = int(s.samples)
	}
	return all
}

// text indents by a tab, which few other writers of the file do.
func (s sizes) text() []byte {
	text, _ := json.MarshalIndent(s, "", "\t") // strings and numbers always encode
	return append(text, '\n')
}

// sameAs reports whether a file holds these numbers and no more, in whatever form.
func (s sizes) sameAs(data []byte) bool {
	var other sizes
	return json.Unmarshal(data, &other) == nil && maps.Equal(s, other)
}

// isOurSizes goes by the exact form, since the file has no room for a mark.
func isOurSizes(data []byte) bool {
	var found sizes
	if json.Unmarshal(data, &found) != nil || found == nil {
		return false
	}
	for file := range found {
		_, suffix, ok := shardfile.CutName(file)
		if !ok || suffix != shardfile.MetadataSuffix && !shardfile.FormatBySuffix(suffix).OwnSamples {
			return false
		}
	}
	return bytes.Equal(data, found.text())
}
