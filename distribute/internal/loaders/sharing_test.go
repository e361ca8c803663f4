package loaders

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
)

func TestGlobsMatchJustTheirShardsInOrder(t *testing.T) {
	nameOf := func(id int) shardfile.Name {
		return shardfile.Name{ID: id, Digits: len(shardfile.Name{ID: id, Digits: 2}.String())}
	}
	for _, ids := range []string{"0", "0-99", "7-1203", "0-8,10-19,21,990-1009"} {
		set, _ := shardset.Parse(ids)
		var want, got []shardfile.Name
		for id := range set.All() {
			want = append(want, nameOf(id))
		}
		globs := globsOf(want)
		for _, glob := range globs {
			for id := range 2000 {
				if matches, _ := path.Match(glob, nameOf(id).String()+".parquet"); matches {
					got = append(got, nameOf(id))
				}
			}
		}
		if !slices.Equal(got, want) || len(globs) > 6 {
			t.Errorf("%s became %q", ids, globs)
		}
	}
}

func TestTheCardGivesNoCommandThatWouldMakeOtherSamples(t *testing.T) {
	for reason, change := range map[string]func(*fixture, *manifest.Manifest){
		"local files":      func(_ *fixture, m *manifest.Manifest) { m.Options.AllowLocalFiles = true },
		"key or signature": func(_ *fixture, m *manifest.Manifest) { m.Options.URLTemplate = "https://host.test/{id}?token=1" },
		"not on record":    func(_ *fixture, m *manifest.Manifest) { m.FirstShard = 1 },
		"an earlier release": func(_ *fixture, m *manifest.Manifest) {
			m.FormatVersion, m.Export = manifest.ExportVersion, &manifest.Export{}
		},
		"img2dataset": func(f *fixture, _ *manifest.Manifest) {
			f.put("00000_stats.json", `{"count": 3, "successes": 2, "status_dict": {}}`)
			f.plain(0, 2, 1) // as a retry rewrites it
		},
	} {
		f := onDisk(t, "webdataset")
		f.plain(0, 1, 2)
		m := manifest.Manifest{FormatVersion: manifest.FormatVersion, Options: config.Default()}
		change(f, &m)
		saved, err := json.Marshal(m)
		f.check(err)
		f.put([]string{"_job/config.json", "_job/config-1.json"}[m.FirstShard], string(saved))
		f.update(false)
		if _, sharing, _ := strings.Cut(f.read(CardName), "No command can"); !strings.Contains(sharing, reason) || strings.Contains(sharing, "```") {
			t.Errorf("want %q as the reason in\n%s", reason, f.read(CardName))
		}
	}
}
