package loaders

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
)

// command returns the one that made a part, with only the options that shape the
// data. Cards get published, so it tells neither secrets nor where files lie.
func command(part manifest.Manifest) string {
	options, defaults := settled(part.Options), settled(config.Default())
	for _, o := range option.Declared[config.Config]() {
		public := withoutSecrets
		if o.Path {
			public = publicLocation
		} else if o.URL {
			public = secret.Hide
		}
		_ = o.Rewrite(&options, func(value string) (string, error) { return public(value), nil }) // which cannot fail
	}
	lines, listFlag := []string{"img2dataset-go download"}, "--url_list="
	if part.Export != nil {
		lines, listFlag = []string{"img2dataset-go export"}, ""
		defaults = exportDefaults(part)
	}
	for _, list := range options.URLList {
		lines = append(lines, listFlag+shellWord(list))
	}
	if most := 20; len(options.URLList) > most { // as when the shell has expanded a pattern
		lines = append(lines[:most], fmt.Sprintf("`# and %d more lists`", len(options.URLList)-most+1))
	}
	lines = append(lines, dataFlags(defaults, options)...)
	if part.FirstShard > 0 {
		lines = append(lines, "--incremental_mode=extend")
	}
	return strings.Join(lines, wordBreak)
}

// wordBreak gives each word of a command a line.
const wordBreak = " \\\n  "

// dataFlags writes for the shell the options that shape the data and are not at their defaults.
func dataFlags(defaults, options config.Config) (flags []string) {
	shapesNothing := func(o option.Option[config.Config]) bool { return !o.Data }
	for _, flag := range option.Flags(&defaults, &options, shapesNothing) {
		name, value, _ := strings.Cut(flag, "=")
		flags = append(flags, name+"="+shellWord(value))
	}
	return flags
}

// settled returns options as a new job saves them.
func settled(c config.Config) config.Config { return config.Following(c, config.Config{}) }

// exportDefaults returns what the export command would take by itself, also from its sources.
func exportDefaults(part manifest.Manifest) config.Config {
	c := settled(config.Default())
	c.SaveAdditionalColumns = []string{"*"}
	c.DisableAllReencoding = part.Options.DisableAllReencoding
	c.ResizeMode = "" // so that it is named, as some picture option must be
	if c.DisableAllReencoding {
		c.ResizeMode = part.Options.ResizeMode
	}
	if part.Options.CaptionCol != "" {
		c.CaptionCol = row.CaptionColumn
	}
	c = manifest.Adjust(c, part)
	c.ExtractEXIF = true
	c.KeepExtension = false
	return c
}

var (
	query = regexp.MustCompile(`(?i)(https?://[^\s?#;]*)[?#;][^\s'"]*`)
	login = regexp.MustCompile(`://[^/\s]*@`)
	// What stands where a port should is the start of a password that was not escaped.
	brokenLogin = regexp.MustCompile(`://[^/\s:\[]*:\d*[^\d/\s'"][^\s'"]*`)
)

// withoutSecrets takes the user, the password and the query out of each URL in a text.
func withoutSecrets(text string) string {
	text = query.ReplaceAllString(text, "$1")
	text = login.ReplaceAllString(text, "://")
	return brokenLogin.ReplaceAllString(text, "://...")
}

func publicLocation(location string) string {
	if !storage.IsLocal(location) {
		// In a longer text, these would end the URL.
		return withoutSecrets(strings.NewReplacer(" ", "%20", "'", "%27", `"`, "%22").Replace(location))
	}
	// A pattern keeps the folder that it begins in.
	pieces := strings.Split(filepath.Clean(location), "/")
	for i, piece := range pieces {
		if strings.ContainsAny(piece, "*?[") {
			return strings.Join(pieces[max(i-1, 0):], "/")
		}
	}
	return filepath.Base(location)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWord quotes a text for bash. It stays on one line, and so inside its block of code.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	if !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	escaped := quoted(text) // bash has all of Go's escapes
	return "$'" + strings.ReplaceAll(escaped[1:len(escaped)-1], "'", `\'`) + "'"
}
