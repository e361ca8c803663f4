package sources

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
)

// KeyPrefixes returns what goes before the keys of each source: its place among all that
// the dataset was made from, or nothing for the first if that came alone. It is nil for the
// first edition, which computes keys. begun is the plan that is taken up, if any, and parts
// are those that a new plan follows.
func KeyPrefixes(ctx context.Context, locations []string, begun *manifest.Manifest, parts []manifest.Manifest) []string {
	runs := runsOf(ctx, locations)
	switch {
	case begun != nil && begun.Edition == manifest.FirstEdition:
		return nil
	case begun != nil && len(prefixesOf(*begun)) == len(locations):
		return prefixesOf(*begun)
	case len(parts) == 0 && len(runs) == 1:
		return make([]string, len(locations))
	}
	known := map[string]string{}
	next := min(len(parts), 1)
	for _, part := range parts {
		for i, prefix := range prefixesOf(part) {
			known[part.Options.URLList[i]] = prefix
			next = max(next, placeOf(prefix)+1)
		}
	}
	var prefixes []string
	for _, run := range runs {
		prefix, ok := known[locations[run.first]]
		if !ok || slices.Contains(prefixes, prefix) {
			prefix = strconv.Itoa(next) + "-" // with an underscore, DuckDB would read the key as a number
			next++
		}
		prefixes = append(prefixes, slices.Repeat([]string{prefix}, run.count)...)
	}
	return prefixes
}

func prefixesOf(m manifest.Manifest) []string {
	if m.Export == nil || len(m.Export.KeyPrefixes) != len(m.Options.URLList) {
		return nil
	}
	return m.Export.KeyPrefixes
}

func placeOf(prefix string) int {
	place, _ := strconv.Atoi(strings.TrimSuffix(prefix, "-")) // 0 for none
	return place
}
