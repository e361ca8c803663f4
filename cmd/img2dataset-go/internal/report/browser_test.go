package report

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// frame shows the report on a phone's width and writes down what became of it.
// The report may run no script, so this page looks from outside.
const frame = `<!doctype html><p id="result"></p><iframe src="/report" width="380" onload="
const page = this.contentDocument;
const loaded = [...page.images].filter(image => image.naturalWidth > 0).length;
const wide = page.documentElement.scrollWidth > 380;
const caption = page.querySelector('.caption').textContent;
const probe = page.createElement('img');
probe.onload = probe.onerror = () => result.textContent = [loaded, page.images.length, page.scripts.length, wide, caption].join(' ');
probe.src = '/probe';
"></iframe>`

func TestInChromium(t *testing.T) {
	testenv.Isolated(t)
	chromium := testenv.Program(t, "chromium")
	const caption = `"></span><img src="/caption"><script src="/script"></script>{{.}} &amp;`
	page := render(t, recipe{"webdataset", 2, 20, caption}.run(t), 8)

	var others atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			fmt.Fprint(w, frame)
		case "/report":
			fmt.Fprint(w, string(page))
		case "/favicon.ico":
		default:
			others.Add(1)
		}
	}))
	defer server.Close()

	flags := strings.Fields(`--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
		--disable-component-update --disable-sync --virtual-time-budget=10000 --dump-dom`)
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // or it refuses to start
	}
	// Its helpers may still write to the profile as it is removed, which t.TempDir would take amiss.
	profile, err := os.MkdirTemp("", "chromium")
	check(t, err)
	defer os.RemoveAll(profile) //nolint:errcheck // see above
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var log bytes.Buffer
	cmd := exec.CommandContext(ctx, chromium, append(flags, "--user-data-dir="+profile, server.URL)...)
	cmd.Stderr = &log
	dom, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
	// Eight samples and the placeholder.
	if got, want := sections(t, dom)["result"], "9 9 0 false "+caption; got != want {
		t.Errorf("the browser saw %q, want %q", got, want)
	}
	if n := others.Load(); n > 0 {
		t.Errorf("the page made %d requests", n)
	}
}
