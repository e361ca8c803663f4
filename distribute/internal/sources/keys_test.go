package sources

import (
	"slices"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
)

func TestKeyPrefixes(t *testing.T) {
	part := func(edition manifest.Edition, prefixes []string, locations ...string) manifest.Manifest {
		m := manifest.Manifest{Edition: edition, Export: &manifest.Export{KeyPrefixes: prefixes}}
		m.Options.URLList = locations
		return m
	}
	renumbered := part(manifest.FirstEdition, nil, "a")
	mixed := part(manifest.CurrentEdition, []string{"0-", "1-"}, "a", "b")
	for name, test := range map[string]struct {
		locations, want []string
		begun           *manifest.Manifest
		parts           []manifest.Manifest
	}{
		"alone":                  {locations: []string{"a"}, want: []string{""}},
		"one source twice":       {locations: []string{"a", "a"}, want: []string{"0-", "1-"}},
		"moved":                  {locations: []string{"c", "d"}, want: []string{"0-", "1-"}, begun: &mixed, parts: []manifest.Manifest{mixed}},
		"extended":               {locations: []string{"c", "b", "b"}, want: []string{"2-", "1-", "3-"}, parts: []manifest.Manifest{mixed}},
		"the first edition":      {locations: []string{"a"}, begun: &renumbered},
		"after its renumberings": {locations: []string{"a"}, want: []string{"1-"}, parts: []manifest.Manifest{renumbered}},
	} {
		if got := KeyPrefixes(t.Context(), test.locations, test.begun, test.parts); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
