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
	"github.com/img2dataset-go/img2dataset-go/internal/config"
)

//go:embed spark_driver.py
var source string

// Engine checks the options, and describes spark-submit with them.
func Engine(o config.SparkOptions) (driver.Engine, error) {
	program := "spark-submit"
	if _, err := exec.LookPath(program); err != nil && os.Getenv("SPARK_HOME") != "" {
		program = filepath.Join(os.Getenv("SPARK_HOME"), "bin", program)
	}
	e := driver.Engine{
		Name: "Spark", Source: source, Title: "spark-submit",
		Command: []string{program, "--name=img2dataset-go", "--deploy-mode=client"},
	}
	if o.SparkMaster != "" {
		e.Command = append(e.Command, "--master="+o.SparkMaster)
	}
	for _, text := range o.SparkOption {
		args, err := arguments(text)
		if err != nil {
			return e, err
		}
		e.Command = append(e.Command, args...)
	}
	return e, nil
}

// arguments spells one --spark_option as spark-submit takes it.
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
