package shardfile

import (
	"cmp"
	"fmt"
	"slices"
)

// The suffixes follow a shard's name. All shards of an imagefolder share ImagesFolder.
const (
	MetadataSuffix = ".parquet"
	TarSuffix      = ".tar"
	CaptionsSuffix = "/" + CaptionsName
	CaptionsName   = "metadata.jsonl"
	ImagesFolder   = "images"
)

// A Format is the traits of an output format. Code asks for those, and never compares names.
type Format struct {
	Name string
	// OwnSamples says that each shard has a file or a folder of samples beside its Parquet file.
	OwnSamples bool
	// Suffix follows the shard's name in that of the file with its pictures. A folder has none.
	Suffix string
	// ClassFolder, if set, has the pictures of all shards, in a folder for each label.
	ClassFolder string
	// CaptionsFile says that a shard's folder can list its pictures and captions in CaptionsName.
	CaptionsFile bool
	// InColumn says that the pictures are a column of the Parquet file.
	InColumn bool
	// OneName says that every picture is filed under the encode format, whatever its extension.
	OneName bool
	// Groups says that a sample can have several pictures.
	Groups bool
	// StatsOnly says that neither rows nor pictures are kept.
	StatsOnly bool
}

// Formats has the order in which a shard of an unknown format is tried. A folder
// comes after the archives, since people unpack those beside them.
var Formats = []Format{
	{Name: "webdataset", OwnSamples: true, Suffix: TarSuffix, Groups: true},
	{Name: "tfrecord", OwnSamples: true, Suffix: ".tfrecord", OneName: true},
	{Name: "files", OwnSamples: true, CaptionsFile: true, Groups: true},
	{Name: "imagefolder", ClassFolder: ImagesFolder},
	{Name: "parquet", Suffix: MetadataSuffix, InColumn: true, OneName: true, Groups: true},
	{Name: "dummy", StatsOnly: true, Groups: true},
}

// UsualFormat is assumed where nothing tells a shard's format.
var UsualFormat = Formats[0]

// FormatNames lists the names of Formats.
func FormatNames() (names []string) {
	for _, f := range Formats {
		names = append(names, f.Name)
	}
	return names
}

// FormatOf returns no traits for an unknown name, as in the stats of img2dataset's shards.
func FormatOf(name string) Format {
	return FindFormat(func(f Format) bool { return f.Name == name })
}

// FormatBySuffix returns the format whose OwnSamples are named so, or no traits.
func FormatBySuffix(suffix string) Format {
	return FindFormat(func(f Format) bool { return f.OwnSamples && f.Suffix == suffix })
}

// FindFormat returns the first that fits, or no traits.
func FindFormat(fits func(Format) bool) Format {
	if at := slices.IndexFunc(Formats, fits); at >= 0 {
		return Formats[at]
	}
	return Format{}
}

// CheckGroups refuses a format that cannot hold grouped rows.
func (f Format) CheckGroups() error {
	if f.Groups {
		return nil
	}
	return fmt.Errorf("--output_format %s cannot hold samples of several pictures, such as --group_rows makes; choose webdataset, files or parquet", f.Name)
}

// NeedsLabels reports whether each row must name its class.
func (f Format) NeedsLabels() bool { return f.ClassFolder != "" }

// SamplesName is the file or folder that holds a shard's pictures.
func (f Format) SamplesName(shard Name) string { return cmp.Or(f.ClassFolder, shard.String()+f.Suffix) }
