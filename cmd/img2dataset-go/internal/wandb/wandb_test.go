package wandb

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

func TestNoCredentialIsShared(t *testing.T) {
	config := prepare.DefaultConfig()
	config.URLList = []string{"https://me:sesame@lists.test/a.csv?signature=sesame"}
	config.Join = "https://lists.test/b.csv?signature=sesame"
	config.URLTemplate = "https://pictures.test/{id}?key=sesame"
	config.Header = []string{"Authorization: sesame"}
	config.SparkOption = []string{"spark.authenticate.secret=sesame"}
	config.SlurmSetup = []string{"export TOKEN=sesame"}
	config.WorkerPrefix = "env TOKEN=sesame"
	data, err := json.Marshal(opening("download", config))
	if err != nil {
		t.Fatal(err)
	}
	text := string(data)
	if strings.Contains(text, "sesame") || !strings.Contains(text, `"url_list":["https://lists.test/a.csv"]`) || !strings.Contains(text, `"resize_mode":"border"`) {
		t.Error(text)
	}
}

func TestALoggerThatHangsHoldsNothingUp(t *testing.T) {
	hanging := filepath.Join(t.TempDir(), "python")
	if err := os.WriteFile(hanging, []byte("#!/bin/sh\nsleep 3600\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv(pythonVariable, hanging)
	var notices []string
	run := New("download", prepare.DefaultConfig(), func(notice string) { notices = append(notices, notice) })
	run.finishTimeout = 50 * time.Millisecond
	show := run.Watch(func(worker.Progress) {})
	for range 5000 { // more than a pipe holds
		run.nextAt = time.Time{}
		show(worker.Progress{Causes: map[string]int64{strings.Repeat("x", 4000): 1}})
	}
	run.Finish(worker.Progress{}, "summary", nil)
	if len(notices) != 1 || !strings.Contains(notices[0], "did not finish") {
		t.Errorf("got %q", notices)
	}
}

func TestARefusedCommandStartsNoRun(t *testing.T) {
	t.Setenv(pythonVariable, "no-such-python")
	run := New("download", prepare.DefaultConfig(), func(notice string) { t.Error(notice) })
	run.Finish(worker.Progress{}, "summary", errors.New("no such list"))
}
