package ssh

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/hostlist"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/message/shell"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A setup makes hosts ready: they see the job's folders, and have our build.
type setup struct {
	client client
	job    launcher.Job
	binary *os.File
	size   int64
	sum    string
	token  string // a new file in the dataset, which a folder of the same name lacks

	firstCopy sync.Once
}

func newSetup(client client, j launcher.Job) (*setup, error) {
	binary, err := os.Open(j.Binary)
	if err != nil {
		return nil, err
	}
	s := &setup{client: client, job: j, binary: binary}
	_, dataset := launcher.Locations(j)
	hash := sha256.New()
	s.size, err = io.Copy(hash, binary)
	s.sum = fmt.Sprintf("%x", hash.Sum(nil))
	if err == nil && storage.IsLocal(dataset) {
		err = os.MkdirAll(j.Folder, 0o777)
		if err == nil {
			s.token, err = os.MkdirTemp(j.Folder, ".seen-")
		}
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *setup) close() {
	_ = s.binary.Close()   // only read
	_ = os.Remove(s.token) // empty, and harmless if it stays
}

// copyPath is shell that sets $copy to the place of this build on a node.
func (s *setup) copyPath() string {
	return `copy="${XDG_CACHE_HOME:-$HOME/.cache}/img2dataset-go/bin/` + s.sum[:16] + `/img2dataset-go"; `
}

// ready returns the path of our build on the host.
func (s *setup) ready(ctx context.Context, host hostlist.Host) (string, error) {
	path, err := s.find(ctx, host)
	if path != "" || err != nil {
		return path, err
	}
	// Nodes often share a home, so one copy goes first and the others look again.
	first := false
	s.firstCopy.Do(func() { first, err = true, s.send(ctx, host) })
	if !first {
		path, err = s.find(ctx, host)
		if path != "" || err != nil {
			return path, err
		}
		err = s.send(ctx, host)
	}
	if err != nil {
		return "", err
	}
	path, err = s.find(ctx, host)
	if path == "" && err == nil {
		err = errors.New("the copy of the program has vanished")
	}
	return path, err
}

// find returns an empty path if the host lacks this build.
func (s *setup) find(ctx context.Context, host hostlist.Host) (string, error) {
	var script strings.Builder
	plan, dataset := launcher.Locations(s.job)
	if s.token != "" {
		// Listing the folder makes NFS look again.
		fmt.Fprintf(&script, "ls %s >/dev/null 2>&1; [ -e %s ] || say dataset; [ -w %[1]s ] || say readonly; ", shell.Word(s.job.Folder), shell.Word(s.token))
	}
	if plan != "" && storage.IsLocal(plan) {
		fmt.Fprintf(&script, "[ -r %s ] || say plan; ", shell.Word(filepath.Join(plan, "config.json")))
	}
	fmt.Fprintf(&script, `%sbinary=%s; case $(sha256sum 2>/dev/null <"$binary") in %s*) ;; *) binary=$copy;; esac; [ -x "$binary" ] || say ""; `,
		s.copyPath(), shell.Word(s.job.Binary), s.sum)
	fmt.Fprintf(&script, `out=$( (%s) 2>&1 </dev/null) || say "fails $out"; say "$binary"`, inWorkDir(s.job, launcher.Prefixed(s.job, `"$binary" version`)))

	answer, err := s.client.ask(ctx, host, script.String(), nil)
	const wayOut = "it must be on a file system that the hosts share, at the same path, or in S3"
	switch word, rest, _ := strings.Cut(answer, " "); word {
	case "dataset":
		return "", fmt.Errorf("it does not see the dataset %s; %s", dataset, wayOut)
	case "plan":
		return "", fmt.Errorf("it does not see the plan %s; %s", plan, wayOut)
	case "readonly":
		return "", fmt.Errorf("it may not write to the dataset %s; check the user and the mount", dataset)
	case "fails":
		return "", fmt.Errorf("the program cannot run there (%s); launch with the static build for that kind of machine, and check any --worker_prefix",
			strings.ReplaceAll(launcher.LastLines(rest), "\n", "; "))
	}
	return answer, err
}

// send copies under a temporary name, and renames only a whole copy.
func (s *setup) send(ctx context.Context, host hostlist.Host) error {
	script := fmt.Sprintf(`%smkdir -p "${copy%%/*}" && part=$(mktemp "$copy.XXXXXX") && trap 'rm -f "$part"' EXIT && `+
		`cat >"$part" && [ $(wc -c <"$part") -eq %d ] && chmod 755 "$part" && mv -f "$part" "$copy" && say "$copy"`, s.copyPath(), s.size)
	path, err := s.client.ask(ctx, host, script, io.NewSectionReader(s.binary, 0, s.size))
	if err != nil {
		return fmt.Errorf("the program could not be copied there (%w); make room in ~/.cache, or launch it from a shared folder", err)
	}
	s.job.Notify(fmt.Sprintf("copied the program to %s on %s", path, host))
	return nil
}
