// Package spark runs workers as tasks of a Spark application.
package spark

import (
	_ "embed" // for the driver
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/driver"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

//go:embed spark_driver.py
var script string

// New checks the options. It starts nothing.
func New(config prepare.Config) (launcher.Cluster, error) {
	program := "spark-submit"
	if _, err := exec.LookPath(program); err != nil && os.Getenv("SPARK_HOME") != "" {
		program = filepath.Join(os.Getenv("SPARK_HOME"), "bin", program)
	}
	e := driver.Engine{
		Name: "Spark", Script: script, Title: "spark-submit",
		Command:   []string{program, "--name=img2dataset-go", "--deploy-mode=client"},
		IfMissing: "put Spark's bin folder on PATH, or set SPARK_HOME",
	}
	if config.SparkMaster != "" {
		e.Command = append(e.Command, "--master="+config.SparkMaster)
	}
	for _, text := range config.SparkOption {
		args, err := arguments(text)
		if err != nil {
			return nil, err
		}
		e.Command = append(e.Command, args...)
	}
	return driver.New(e), nil
}

// arguments writes one --spark_option as spark-submit takes it.
func arguments(text string) ([]string, error) {
	name, value, err := launcher.SplitOption("spark_option", text)
	switch {
	case err != nil:
		return nil, err
	case name == "deploy-mode" && value != "client":
		return nil, errors.New("--spark_option cannot change the deploy mode, as the driver must run beside the launcher")
	case strings.HasPrefix(name, "spark."):
		return []string{"--conf=" + name + "=" + value}, nil
	case len(name) == 1 && value == "":
		return []string{"-" + name}, nil
	case len(name) == 1:
		return []string{"-" + name, value}, nil
	case value == "":
		return []string{"--" + name}, nil
	}
	return []string{"--" + name + "=" + value}, nil
}
