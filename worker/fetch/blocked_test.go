package fetch

import (
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
)

func TestBlockedURLsAreNeverRequested(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{OnRequest: func(request *http.Request) {
		if strings.Contains(request.URL.Path, "bad") {
			t.Errorf("%s was requested", request.URL)
		}
	}})
	plain, spaced := r.URL("http", "a.test", "/pic/bad,1"), r.URL("http", "a.test", "/pic/bad é")
	unusual := r.URL("http", "A.test", "/pic/./bad#3") // only this form has its hash
	r.opts.BlockURLsFile = writeFile(t, "urls.txt", fmt.Sprintf("\ufeff# barred\r\n%s\r\n\n%X  a note\n\"%x\",7\n",
		plain, md5.Sum([]byte(spaced)), sha256.Sum256([]byte(unusual))))
	blocked := []string{
		plain, strings.Replace(plain, "http://a", "HTTPS://A", 1) + "#x",
		spaced, r.URL("http", "a.test", "/pic/bad%20%C3%A9"), unusual,
	}
	want := map[string]string{r.URL("http", "a.test", "/pic/good"): success}
	c := r.client()
	for _, url := range blocked {
		want[url] = row.CauseBlockedURL
		want[r.URL("http", "b.test", redirect(url))] = row.CauseBlockedURL
		c.AddControl(url)
	}
	if controls := c.Controls(); len(controls) > 0 {
		t.Errorf("%q became controls", controls)
	}
	expectEach(t, c, want)

	_, err := newIn(nil, Options{BlockURLsFile: writeFile(t, "urls.txt", plain+"\na.test/private.jpg\n")})
	if err == nil || !strings.Contains(err.Error(), "--block_urls") || !strings.Contains(err.Error(), "line 2") || strings.Contains(err.Error(), "private") {
		t.Errorf("a line without a scheme gave %v", err)
	}
}
