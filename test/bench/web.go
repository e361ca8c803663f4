//go:build linux

package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/photos"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
)

// web is the stand-in web as the machine's only network, serving one set of
// pictures at a time.
type web struct {
	*standin.Web
	dir      string
	env      []string
	pictures atomic.Pointer[[][]byte]
	asked    atomic.Pointer[time.Time] // the first request since it was cleared
	sent     sync.Map                  // the names of the pictures sent since the last restart, as keys
}

func startWeb(dir string) (*web, error) {
	if interfaces, err := net.Interfaces(); err != nil || len(routable(interfaces)) > 0 {
		return nil, errors.New("this needs a network namespace of its own; run it through scripts/bench")
	}
	w := &web{dir: dir}
	w.env = []string{"SSL_CERT_FILE=" + w.roots(), "SSL_CERT_DIR=" + os.DevNull, "NO_PROXY=*", "no_proxy=*", "NO_ALBUMENTATIONS_UPDATE=1", "WANDB_MODE=disabled"}
	resolvConf := filepath.Join(dir, "resolv.conf")
	return w, errors.Join(
		os.MkdirAll(dir, 0o777),
		os.WriteFile(resolvConf, []byte("nameserver 127.0.0.1\n"), 0o666),
		syscall.Mount(resolvConf, "/etc/resolv.conf", "", syscall.MS_BIND, ""),
		w.restart(usualWeb),
	)
}

// usualWeb is what each measurement finds, and must leave behind.
var usualWeb = standin.Options{RSA: true}

func (w *web) roots() string { return filepath.Join(w.dir, "ca.pem") }

// restart replaces the web with one that remembers nothing, on other ports.
func (w *web) restart(options standin.Options) error {
	if w.Web != nil {
		w.Close()
	}
	w.sent.Clear()
	options.DNSAddr = "127.0.0.1:53"
	options.Wildcard = true
	options.Picture = w.picture
	started, err := standin.Start(options)
	if err != nil {
		return err
	}
	w.Web = started
	return os.WriteFile(w.roots(), w.CAPEM(), 0o666)
}

func (w *web) picture(name string) []byte {
	if w.asked.Load() == nil {
		w.asked.CompareAndSwap(nil, new(time.Now()))
	}
	w.sent.Store(name, nil)
	row, _ := strconv.Atoi(name)
	set := *w.pictures.Load()
	return set[row%len(set)]
}

func routable(interfaces []net.Interface) (up []net.Interface) {
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			up = append(up, i)
		}
	}
	return up
}

// serve cuts a set of pictures, unless the work folder has it, and serves it.
func (b *bench) serve(set string, n int) ([][]byte, error) {
	dir := filepath.Join(b.dir, "pictures", set)
	if names, _ := os.ReadDir(dir); len(names) < n {
		from, write := b.images, photos.Cut
		if b.whole != "" && set != "mixed" && set != "large" {
			from, write = b.whole, photos.Convert
		}
		sources, err := photos.Sources(from)
		if err == nil {
			err = write(sources, set, n, dir)
		}
		if err != nil {
			return nil, err
		}
	}
	names, err := os.ReadDir(dir)
	pictures := make([][]byte, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		pictures[i], err = os.ReadFile(filepath.Join(dir, names[i].Name()))
	}
	b.web.pictures.Store(&pictures)
	return pictures, err
}

// A list is a file of URLs, of which so many are alive.
type list struct {
	path       string
	rows, live int
	alive      []bool // by row
}

func (b *bench) writeList(name string, rows int, url func(row int) (url string, alive bool)) (list, error) {
	l := list{path: filepath.Join(b.dir, name+".csv"), rows: rows}
	var text strings.Builder
	var urls []string
	text.WriteString("url,caption\n")
	for row := range rows {
		u, alive := url(row)
		fmt.Fprintf(&text, "%s,%s\n", u, caption(row))
		urls = append(urls, u)
		l.alive = append(l.alive, alive)
		if alive {
			l.live++
		}
	}
	if b.recipe.boxes {
		return b.writeBoxes(l, urls)
	}
	return l, os.WriteFile(l.path, []byte(text.String()), 0o666)
}

func caption(row int) string { return fmt.Sprintf("a photograph that is row %d of the list", row) }

func (b *bench) oneHostList(rows int) (list, error) {
	return b.writeList(fmt.Sprint("host-", rows), rows, func(row int) (string, bool) {
		return b.web.URL("http", "cdn.test", fmt.Sprint("/pic/", row)), true
	})
}
