package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/cmd/img2dataset-go/internal/wandb"
	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/system/textfile"
	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// newConfig builds the config of a command that starts from a list.
func (c *call) newConfig(ctx context.Context) (prepare.Config, error) {
	config := prepare.DefaultConfig()
	if c.bare {
		config.OutputFormat = "files"
	}
	if c.has("config") {
		if err := readConfig(ctx, c.text("config"), c.text("s3_endpoint"), &config); err != nil {
			return config, fmt.Errorf("--config %s: %w", storage.Redact(c.text("config")), err)
		}
	}
	*c.given["url_list"] = append(*c.given["url_list"], c.operands...)
	c.operands = nil
	if err := c.apply(&config); err != nil {
		return config, err
	}
	if len(config.URLList) == 0 {
		return config, c.noList(ctx, config)
	}
	c.warnOfIdleFilters(config)
	return config, nil
}

// noList points someone who names only a dataset to the command that needs no more.
func (c *call) noList(ctx context.Context, config prepare.Config) error {
	if c.command.name == "download" {
		if advice := adviceOnUnfinished(ctx, config); advice != "" {
			return usagef("no --url_list was given, but %s", advice)
		}
	}
	return usagef("give the list of URLs with --url_list")
}

// readConfig reads a plan's or dataset's config.json, or a bare object of options.
func readConfig(ctx context.Context, location, s3Endpoint string, config *prepare.Config) error {
	file, err := storage.OpenFile(ctx, location, storage.Options{S3Endpoint: s3Endpoint})
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	data, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), 256<<20))
	if err != nil {
		return err
	}
	var saved struct {
		Options json.RawMessage `json:"options"`
	}
	if err := json.Unmarshal(data, &saved); err == nil && saved.Options != nil {
		data = saved.Options
	}
	return option.Unmarshal(data, config)
}

// apply sets the options that were given as flags, and checks the result.
func (c *call) apply(config *prepare.Config) error {
	if headers := os.Getenv(distribute.HeaderVariable); headers != "" {
		config.Header = strings.Split(strings.TrimSpace(headers), "\n")
	}
	if urls := os.Getenv(secret.Variable); urls != "" {
		config.SecretURL = strings.Split(strings.TrimSpace(urls), "\n")
	}
	for _, o := range option.Declared[prepare.Config]() {
		if !c.has(o.Name) {
			continue
		}
		if err := o.Set(config, *c.given[o.Name]...); err != nil {
			return usageError{err}
		}
		if o.Path {
			if err := o.Rewrite(config, absolute); err != nil {
				return usagef("--%s: %v", o.Name, err)
			}
		}
	}
	*config = config.WithDependentDefaults(c.has)
	// A mode that is given replaces the saved settings of another.
	if c.has("dns") && config.DNS != "forward" && !c.has("dns_servers") {
		config.DNSServers = nil
	}
	if c.has("dns") && config.DNS != "recursive" && !c.has("dns_root_hints") {
		config.DNSRootHints = ""
	}
	if err := config.Validate(); err != nil {
		return usageError{err}
	}
	if config.EnableWandb && !wandb.Logs(c.command.name) {
		c.screen.notify("nothing is sent to W&B by this command; download, launch, resume, retry and export log there")
	}
	return nil
}

func absolute(location string) (string, error) {
	if location == "-" {
		return location, nil
	}
	return storage.Absolute(location)
}

// runOptions connects a supervised run to this program and its screen.
func (c *call) runOptions() distribute.Options {
	return distribute.Options{Binary: executable(), Range: c.text("range"), Notify: c.screen.notify, Progress: c.screen.progress}
}

// executable is this program's path, or "" if that cannot be found, in which
// case local workers run inside this process.
func executable() string {
	path, err := os.Executable()
	if err != nil { // there is no /proc
		path, err = exec.LookPath(os.Args[0])
		if err == nil {
			path, _ = filepath.Abs(path)
		}
	}
	return path
}

// datasetOperand is the DATASET of a command that reads one.
func (c *call) datasetOperand() string {
	if len(c.operands) > 0 {
		return c.operands[0]
	}
	return prepare.DefaultConfig().OutputFolder
}

func (c *call) datasetConfig(ctx context.Context) (prepare.Config, error) {
	config, err := distribute.SavedConfig(ctx, c.datasetOperand(), c.text("s3_endpoint"))
	if err != nil {
		return config, err
	}
	return config, c.apply(&config)
}
