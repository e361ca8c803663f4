package table

import (
	"path"
	"slices"
	"strings"
)

// FormatOf returns the format that a name's extension tells, or "".
func FormatOf(name string) string {
	switch extension := strings.ToLower(path.Ext(Uncompressed(name))); extension {
	case ".txt", ".csv", ".tsv", ".json", ".jsonl", ".parquet", ".arrow":
		return extension[1:]
	case ".tab":
		return "tsv"
	case ".ndjson":
		return "jsonl"
	case ".pq", ".parq":
		return "parquet"
	case ".arrows", ".feather", ".ipc":
		return "arrow"
	}
	return ""
}

// Rank is higher for a name whose format is more likely that of a folder's data than of notes on it.
func Rank(name string) int {
	return slices.Index([]string{"", "txt", "json", "csv", "tsv", "jsonl", "arrow", "parquet"}, FormatOf(name))
}

// Uncompressed returns a name without the extension of its compression.
func Uncompressed(name string) string {
	switch extension := path.Ext(name); strings.ToLower(extension) {
	case ".gz", ".gzip", ".zst", ".zstd", ".bz2":
		return strings.TrimSuffix(name, extension)
	}
	return name
}
