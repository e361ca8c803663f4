package manifest

import (
	"slices"
	"sort"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
)

// An Origin is how pictures came from their URLs.
type Origin struct {
	// Steps has the options of the download, and then of each export that changed a
	// picture or its metadata. They hold only what bears on those.
	Steps []config.Config `json:"steps,omitempty"`
	// Unknown says why there are no steps.
	Unknown string `json:"unknown,omitempty"`
}

// Unrecorded is the origin of shards that no manifest describes.
var Unrecorded = Origin{Unknown: "some pictures were made with options that are not on record, as by img2dataset"}

// OriginOf returns that of a part's pictures.
func OriginOf(m Manifest) Origin {
	step := StepOf(m.Options)
	switch {
	case m.Export != nil:
		return m.Export.Origin.then(step)
	case m.Options.AllowLocalFiles:
		return Origin{Unknown: "the pictures may have been read from local files"}
	case secret.IsHidden(m.Options.URLTemplate):
		return Origin{Unknown: "the URLs were saved without their password, key or signature"}
	}
	step.BBoxCol = m.Options.BBoxCol
	if m.Options.FallbackURLCol != "" {
		step.FallbackURLCol = row.FallbackURLColumn
	}
	return Origin{Steps: []config.Config{step}}
}

// StepOf returns the options of c that shape pictures and their metadata.
func StepOf(c config.Config) config.Config {
	step := config.Default()
	CopyData(&step, c, "Pictures", "Metadata")
	step.VerifyHash = nil
	return config.Following(step, config.Config{})
}

// CopyData copies those options of some groups that shape the data.
func CopyData(to *config.Config, from config.Config, groups ...string) {
	for _, o := range option.Declared[config.Config]() {
		if o.Data && slices.Contains(groups, o.Group) {
			o.Copy(to, &from)
		}
	}
}

// then adds an export, unless that only chooses rows.
func (o Origin) then(export config.Config) Origin {
	if len(o.Steps) == 0 {
		if o.Unknown == "" {
			o.Unknown = "an earlier release exported the pictures, and did not record how they were made"
		}
		return o
	}
	inherited := export
	inherited.MetadataOptions = Inherited(o.Steps[len(o.Steps)-1])
	if export.DisableAllReencoding && export.DataDifferences(inherited) == nil {
		return o
	}
	return Origin{Steps: append(slices.Clip(o.Steps), export)}
}

// Inherited returns what an export takes unasked from a source with these options.
func Inherited(source config.Config) config.MetadataOptions {
	return Adjust(config.Default(), Manifest{Options: source, Export: &Export{}}).MetadataOptions
}

// With returns the origin of the pictures of both.
func (o Origin) With(other Origin) Origin {
	isSame := func(a, b config.Config) bool { return a.DataDifferences(b) == nil }
	switch {
	case o.Unknown != "":
		return o
	case other.Unknown != "" || o.Steps == nil || slices.EqualFunc(o.Steps, other.Steps, isSame):
		return other
	}
	return Origin{Unknown: "the sources were made with differing options"}
}

// PartOf returns the place of the part that a shard belongs to, or -1.
func PartOf(parts []Manifest, shard int) int {
	return sort.Search(len(parts), func(i int) bool { return parts[i].FirstShard > shard }) - 1
}
