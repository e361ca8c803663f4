package prepare

import (
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
)

// Config holds every option of a job, in the groups below. Start from
// DefaultConfig. Each field is the flag of the same name; see docs/options.md.
type Config = config.Config

// DefaultConfig returns every option at its default.
func DefaultConfig() Config { return config.Default() }

// ListOptions says where the rows are and which columns to keep.
type ListOptions = config.ListOptions

// ChoiceOptions says which rows of the list are kept, and in what order.
type ChoiceOptions = config.ChoiceOptions

// OutputOptions says how the dataset is laid out.
type OutputOptions = config.OutputOptions

// PictureOptions says which pictures are kept and what is done to them.
type PictureOptions = config.PictureOptions

// MetadataOptions says what is recorded about each row.
type MetadataOptions = config.MetadataOptions

// HTTPOptions says how pictures are fetched, and which are not.
type HTTPOptions = config.HTTPOptions

// DNSOptions says how host names are resolved.
type DNSOptions = config.DNSOptions

// RunOptions says where workers run and how much of a machine they take.
type RunOptions = config.RunOptions

// SlurmOptions shapes the jobs of the slurm distributor.
type SlurmOptions = config.SlurmOptions

// SSHOptions says which machines the ssh distributor uses.
type SSHOptions = config.SSHOptions

// SparkOptions says how the pyspark distributor submits its job.
type SparkOptions = config.SparkOptions

// RayOptions says which cluster the ray distributor uses, and how much of it.
type RayOptions = config.RayOptions

// A Manifest is a plan's config.json.
type Manifest = manifest.Manifest

// Dropped counts the rows that one step of choosing left out.
type Dropped = manifest.Dropped

// A Fingerprint tells lists apart by content alone, not by name or date.
type Fingerprint = manifest.Fingerprint

// ParseManifest reads a config.json. location is for messages.
func ParseManifest(data []byte, location string) (Manifest, error) {
	return manifest.Parse(data, location)
}

var (
	// ErrNotPlan means that a folder holds no plan.
	ErrNotPlan = manifest.ErrNotPlan
	// ErrMismatch means that a plan is of another list, or of other options.
	ErrMismatch = manifest.ErrMismatch
	// ErrPastEnd means that the list has no such shard.
	ErrPastEnd = manifest.ErrPastEnd
	// ErrNotYet means that a running prepare may still write a shard.
	ErrNotYet = manifest.ErrNotYet
)
