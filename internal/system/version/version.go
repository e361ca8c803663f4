// Package version names this build.
package version

import "runtime/debug"

// release is set by scripts/release, through the linker.
var release string

// String returns the release, or else the commit that this was built from.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return "dev-" + setting.Value[:min(12, len(setting.Value))]
			}
		}
	}
	return "dev"
}
