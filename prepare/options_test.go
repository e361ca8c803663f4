package prepare

import (
	"encoding/json"
	"errors"
	"image/color"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
)

func setOption(c *Config, name string, texts ...string) error {
	for _, o := range option.Declared[Config]() {
		if o.Name == name {
			return o.Set(c, texts...)
		}
	}
	panic(name)
}

func TestOptionForms(t *testing.T) {
	columns := func(c *Config) { c.SaveAdditionalColumns = []string{"a", "b c"} }
	for _, tc := range []struct {
		name, text string
		want       func(*Config)
	}{
		{"save_additional_columns", `["a","b c"]`, columns},
		{"save_additional_columns", `['a', 'b c']`, columns},
		{"save_additional_columns", `('a','b c',)`, columns},
		{"save_additional_columns", `[a, b c]`, columns},
		{"save_additional_columns", `a,b c`, columns},
		{"save_additional_columns", `None`, func(*Config) {}},
		{"disallowed_header_directives", `[]`, func(c *Config) { c.DisallowedHeaderDirectives = []string{} }},
		{"disallowed_header_directives", `None`, func(*Config) {}},
		{"dns_servers", `[::1]:53,127.0.0.1`, func(c *Config) { c.DNSServers = []string{"[::1]:53", "127.0.0.1"} }},
		{"url_list", `[ab],c.csv`, func(c *Config) { c.URLList = []string{"[ab],c.csv"} }},
		{"compute_hash", `none`, func(c *Config) { c.ComputeHash = "None" }},
		{"caption_col", `None`, func(*Config) {}},
		{"extract_exif", `False`, func(c *Config) { c.ExtractEXIF = false }},
		{"max_image_area", `inf`, func(*Config) {}},
		{"max_rows", `1e6`, func(c *Config) { c.MaxRows = 1_000_000 }},
		{"max_bandwidth", `5MB/s`, func(c *Config) { c.MaxBandwidth = 5_000_000 }},
		{"timeout", `0.25`, func(c *Config) { c.Timeout = 250 * time.Millisecond }},
		{"timeout", `2m`, func(c *Config) { c.Timeout = 2 * time.Minute }},
		{"downscale_interpolation", `CUBIC`, func(c *Config) { c.DownscaleInterpolation = "cubic" }},
	} {
		got, want := DefaultConfig(), DefaultConfig()
		tc.want(&want)
		if err := setOption(&got, tc.name, tc.text); err != nil {
			t.Errorf("--%s %s: %v", tc.name, tc.text, err)
		}
		for _, o := range option.Declared[Config]() {
			if !o.Equal(&got, &want) {
				t.Errorf("--%s %s: %s is %s, want %s", tc.name, tc.text, o.Name, o.Text(&got), o.Text(&want))
			}
		}
	}
}

func TestWrongOptionsSayTheWayOut(t *testing.T) {
	for _, tc := range [][3]string{
		{"resize_mode", "crop", "choose from border, no, keep_ratio"},
		{"distributor", "dask", `"dask"; choose from local`},
		{"image_size", "0", "the least is 1"},
		{"image_size", "2.5", "a whole number"},
		{"timeout", "inf", "give seconds"},
		{"skip_reencode", "maybe", "True, False"},
		{"save_additional_columns", `["a`, "write a list as"},
		{"save_additional_columns", "width", "a column of its own"},
		{"verify_hash", "[h,md5]", "make them the same"},
		{"encode_format", "png", "from 0 to 9"},
		{"border_color", "1,2", "#rrggbb"},
	} {
		c := DefaultConfig()
		err := setOption(&c, tc[0], tc[1])
		if err == nil {
			err = c.Validate()
		}
		if err == nil || !strings.Contains(err.Error(), tc[2]) {
			t.Errorf("--%s %s: got %v, want %q", tc[0], tc[1], err, tc[2])
		}
	}
}

func TestSavedOptionsComeBackWithoutSecrets(t *testing.T) {
	c := DefaultConfig()
	c.CaptionCol, c.AllowAddresses, c.Timeout = "None", nil, 1500*time.Millisecond
	c.SlurmSetup = []string{`echo "a,b"`, "['x']"}
	c.Header, c.IncrementalMode = []string{"Authorization: hush"}, "overwrite"
	data, err := json.Marshal(c)
	if err != nil {
		t.Fatal(err)
	}
	var back Config
	if err := json.Unmarshal(data, &back); err != nil {
		t.Fatal(err)
	}
	c.Header, c.IncrementalMode = nil, "incremental"
	if !reflect.DeepEqual(back, c) {
		t.Errorf("got %+v\nwant %+v", back, c)
	}
	back.ImageSize, back.Retries = 384, 5
	if got := back.DataDifferences(c); !reflect.DeepEqual(got, []string{"--image_size was 256 and is now 384"}) {
		t.Errorf("differences: %q", got)
	}
}

func TestBorderColors(t *testing.T) {
	for _, text := range []string{"gray", "#808080", "808080", "128", "[128, 128, 128]"} {
		if got, err := (config.PictureOptions{BorderColor: text}).Border(); err != nil || got != (color.RGBA{128, 128, 128, 255}) {
			t.Errorf("%s: %v, %v", text, got, err)
		}
	}
}

func FuzzOptionText(f *testing.F) {
	f.Add(`['a', "b",c]`)
	f.Add("1e3")
	f.Fuzz(func(t *testing.T, text string) {
		for _, o := range option.Declared[Config]() {
			c := DefaultConfig()
			if o.Set(&c, text) != nil {
				continue
			}
			data, err := json.Marshal(c)
			if err == nil {
				err = json.Unmarshal(data, &c)
			}
			if err != nil {
				t.Fatalf("--%s %q was accepted but cannot be saved and read: %v", o.Name, text, err)
			}
		}
	})
}

func TestALibraryCallerGetsDependentDefaults(t *testing.T) {
	path := writeFile(t, t.TempDir()+"/list.csv", "url,sum\nhttp://h.test/a.jpg,00\n")
	c := configFor(t, path, "encode_format=png", "verify_hash=sum,md5")
	got := prepared(t, c).plan.Manifest().Options
	if got.EncodeQuality != 3 || got.ComputeHash != "md5" {
		t.Errorf("the plan has the level %d and the hash %s", got.EncodeQuality, got.ComputeHash)
	}
	wantError(t, c.WithDependentDefaults(func(name string) bool { return name == "encode_quality" }).Validate(), "cannot be 95 for png")
	c.ComputeHash = "sha512"
	_, err := OpenList(t.Context(), c, OpenOptions{})
	wantError(t, err, "make them the same")
}

func TestARangeOfTasksIsSavedAndReplaced(t *testing.T) {
	var c Config
	must(t, json.Unmarshal([]byte(`{"slurm_jobs": "2-64"}`), &c))
	saved, err := json.Marshal(c)
	must(t, errors.Join(err, json.Unmarshal(saved, &c)))
	if c.SlurmJobs != 2 || c.SlurmMaxJobs != 64 {
		t.Fatalf("got %+v", c.SlurmOptions)
	}
	must(t, option.Unmarshal([]byte(`{"slurm_jobs": 4}`), &c))
	if c.SlurmJobs != 4 || c.SlurmMaxJobs != 0 {
		t.Fatalf("one number leaves %+v", c.SlurmOptions)
	}
}
