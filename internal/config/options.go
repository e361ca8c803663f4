package config

import (
	"cmp"
	"errors"
	"fmt"
	"image/color"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/image/colornames"

	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// Default returns every option at its default.
func Default() Config { return option.Defaults[Config]() }

// WithDependentDefaults returns c with the defaults that follow from other
// options: png's compression level, and the hash that VerifyHash names. OpenList
// applies it.
//
// given says, by its flag's name, whether an option was chosen and must stay.
// If given is nil, those options were that differ from their defaults.
func (c Config) WithDependentDefaults(given func(name string) bool) Config {
	const pngLevel = 3 // past it, files shrink little and take much longer
	defaults := Default()
	keepQuality := c.EncodeQuality != defaults.EncodeQuality
	keepHash := c.ComputeHash != defaults.ComputeHash
	if given != nil {
		keepQuality, keepHash = given("encode_quality"), given("compute_hash")
	}
	if c.EncodeFormat == "png" && c.EncodeQuality > 9 && !keepQuality {
		c.EncodeQuality = pngLevel
	}
	if len(c.VerifyHash) == 2 && !keepHash {
		c.ComputeHash = c.VerifyHash[1]
	}
	return c
}

// MarshalJSON writes the options under their flag names. It leaves out
// headers, the secrets in URLs, and options that concern one command.
func (c Config) MarshalJSON() ([]byte, error) { return option.Marshal(&c) }

// UnmarshalJSON reads saved options. Those not named take their defaults, but for
// ColorProfiles: the releases that saved none ignored profiles.
func (c *Config) UnmarshalJSON(data []byte) error {
	*c = Default()
	c.ColorProfiles = "ignore"
	err := option.Unmarshal(data, c)
	if c.endpointHasSecret() { // an earlier release saved it, and had no use for it
		c.S3Endpoint = ""
	}
	return err
}

func (c Config) endpointHasSecret() bool { return strings.ContainsAny(c.S3Endpoint, "@?") }

// Following returns c as it goes on from a job's saved options, so that a dataset has one
// kind of colours. For a new job, give the zero Config.
func Following(c, saved Config) Config {
	switch {
	case c.ColorProfiles != "auto":
	case saved.ColorProfiles == "ignore":
		c.ColorProfiles = "ignore"
	default:
		c.ColorProfiles = "convert"
	}
	return c
}

// DataDifferences names each option that shapes the data and is not as saved.
func (c Config) DataDifferences(saved Config) []string {
	c, saved = Following(c, saved), Following(saved, Config{})
	var differences []string
	for _, o := range option.Declared[Config]() {
		if o.Data && !o.Equal(&c, &saved) {
			differences = append(differences, fmt.Sprintf("--%s was %s and is now %s", o.Name, o.Text(&saved), o.Text(&c)))
		}
	}
	return differences
}

// Validate checks each option, and those that must agree. It reads no file.
func (c Config) Validate() error {
	if err := cmp.Or(c.validateHash(), c.validateLooks()); err != nil {
		return err
	}
	for _, o := range option.Declared[Config]() {
		if err := o.Check(&c); err != nil {
			return err
		}
	}
	switch {
	case c.EncodeFormat == "png" && c.EncodeQuality > 9:
		return fmt.Errorf("--encode_quality cannot be %d for png; give a compression level from 0 to 9", c.EncodeQuality)
	case c.EncodeFormat == "jpg" && c.EncodeQuality > 100:
		return fmt.Errorf("--encode_quality cannot be %d for jpg; the most is 100", c.EncodeQuality)
	case c.endpointHasSecret():
		return errors.New("--s3_endpoint cannot hold a password or a query; give https://host, and the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case c.MaxMemory > 0 && c.MaxMemory < 256<<20:
		return fmt.Errorf("--max_memory cannot be %d bytes; give at least 256MiB, with its unit", c.MaxMemory)
	case c.SlurmMaxJobs > 0 && c.SlurmMaxJobs < c.SlurmJobs:
		return fmt.Errorf("--slurm_jobs cannot go from %d up to %d; give the smaller number first, as in 2-64", c.SlurmJobs, c.SlurmMaxJobs)
	case shardfile.FormatOf(c.OutputFormat).NeedsLabels() && c.LabelCol == "":
		return errors.New("--output_format imagefolder needs --label_col, the column whose values name the folders")
	case !shardfile.FormatOf(c.OutputFormat).NeedsLabels() && c.LabelCol != "":
		return errors.New("--label_col needs --output_format imagefolder; in another format, keep the column with --save_additional_columns")
	case c.BBoxCol != "" && c.DisableAllReencoding:
		return errors.New("--bbox_col cannot blur what --disable_all_reencoding keeps unchanged; drop one of them")
	}
	if _, err := c.Border(); err != nil {
		return err
	}
	return cmp.Or(c.validateChoice(), c.validateColumns())
}

func (c Config) validateLooks() error {
	for _, name := range c.PerceptualHash {
		if name != row.PHashColumn && name != row.PDQColumn {
			return fmt.Errorf("--perceptual_hash cannot be %q; give phash, pdq or phash,pdq", name)
		}
	}
	for _, name := range c.Measure {
		if !slices.Contains(row.Measures(), name) {
			return fmt.Errorf("--measure cannot be %q; choose from %s", name, strings.Join(row.Measures(), ", "))
		}
	}
	return nil
}

func (c Config) validateHash() error {
	switch {
	case len(c.VerifyHash) == 0:
		return nil
	case len(c.VerifyHash) != 2 || !slices.Contains(row.Hashes(), c.VerifyHash[1]):
		return errors.New(`--verify_hash takes a column and one of md5, sha256, sha512, as in '["hash","md5"]'`)
	case c.VerifyHash[1] != c.ComputeHash:
		return fmt.Errorf("--verify_hash uses %s but --compute_hash is %s; make them the same", c.VerifyHash[1], c.ComputeHash)
	}
	return nil
}

// MakesBuckets reports whether pictures get the shapes of buckets.
func MakesBuckets(c Config) bool { return c.ResizeMode == "bucket" && !c.DisableAllReencoding }

// ReservedNames lists the names that a column taken from a list cannot have.
func ReservedNames(c Config) []string {
	names := slices.Concat(row.ReservedNames(c.SaveResponseDetails), AddedNames(c))
	if c.FallbackURLCol != "" {
		names = append(names, row.FallbackURLColumn, row.ServedByColumn)
	}
	return names
}

// AddedNames lists the columns that the options have made from each picture.
func AddedNames(c Config) []string {
	names := slices.Concat(c.PerceptualHash, c.Measure)
	if MakesBuckets(c) {
		names = append(names, row.BucketColumn)
	}
	if c.SaveGeometry {
		names = append(names, row.TransformColumn)
	}
	if slices.Contains(c.PerceptualHash, row.PDQColumn) {
		names = append(names, row.PDQQualityColumn)
	}
	return names
}

func (c Config) validateColumns() error {
	taken := ReservedNames(c)
	if shardfile.FormatOf(c.OutputFormat).OneName {
		taken = append(taken, c.EncodeFormat)
	}
	if slices.Contains(taken, c.BBoxCol) {
		return fmt.Errorf("--bbox_col cannot be %q, which the dataset uses for a column of its own; rename it in the list", c.BBoxCol)
	}
	named := map[string]bool{}
	for _, name := range c.SaveAdditionalColumns {
		if slices.Contains(taken, name) {
			return fmt.Errorf("--save_additional_columns cannot hold %q, which the dataset uses for a column of its own; rename it, as in '%[1]s as list_%[1]s'", name)
		}
		if named[name] {
			return fmt.Errorf("--save_additional_columns names %q twice; leave one out", name)
		}
		named[name] = true
	}
	return nil
}

// LabelColumn returns the name that the column of --label_col has in the dataset, or "".
func LabelColumn(c Config) string {
	isCaption := c.LabelCol == row.CaptionColumn && c.CaptionCol != ""
	saved := c.LabelCol == row.URLColumn || isCaption
	if !saved && slices.Contains(row.ReservedNames(c.SaveResponseDetails), c.LabelCol) {
		return "list_" + c.LabelCol
	}
	return c.LabelCol
}

// Border returns the colour that BorderColor names.
func (p PictureOptions) Border() (color.RGBA, error) {
	text := strings.ToLower(strings.Trim(p.BorderColor, "[]() "))
	if named, ok := colornames.Map[text]; ok {
		return named, nil
	}
	parts, base := strings.Split(text, ","), 10
	if hex := strings.TrimPrefix(text, "#"); len(parts) == 1 && len(hex) == 6 {
		parts, base = []string{hex[:2], hex[2:4], hex[4:]}, 16
	} else if len(parts) == 1 {
		parts = []string{text, text, text} // a grey level
	}
	var rgb []uint8
	for _, part := range parts {
		if n, err := strconv.ParseUint(strings.TrimSpace(part), base, 8); err == nil {
			rgb = append(rgb, uint8(n))
		}
	}
	if len(parts) != 3 || len(rgb) != 3 {
		return color.RGBA{}, fmt.Errorf("--border_color cannot be %q; give a name such as black, #rrggbb, or r,g,b from 0 to 255", p.BorderColor)
	}
	return color.RGBA{R: rgb[0], G: rgb[1], B: rgb[2], A: 255}, nil
}
