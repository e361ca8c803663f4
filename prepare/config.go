package prepare

import (
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
)

// Config holds every option of a job. Start from DefaultConfig.
// Each field is the flag of the same name; see docs/options.md.
type Config = config.Config

// DefaultConfig returns every option at its default.
func DefaultConfig() Config { return config.Default() }

// A Manifest is a plan's config.json.
type Manifest = manifest.Manifest
