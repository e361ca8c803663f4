package e2e_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
)

// expectNoSecret looks at the files as they are. The tars repeat all metadata as plain JSON.
func expectNoSecret(w *e2e.World, folder string) {
	w.T.Helper()
	for name, data := range allFiles(w, folder) {
		if at := bytes.Index(data, []byte("hush")); at >= 0 {
			w.T.Errorf("%s holds %q", name, data[max(at-40, 0):min(at+20, len(data))])
		}
	}
}

func TestSecretURLsAreAskedForAndNeverSaved(t *testing.T) {
	s := newSite(t)
	var list strings.Builder
	list.WriteString("id\n")
	for id := range 30 {
		fmt.Fprintln(&list, id)
	}
	lists := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.FormValue("sig"), "hush") {
			out.WriteHeader(http.StatusForbidden)
			return
		}
		http.ServeContent(out, r, "", time.Unix(1e9, 0), strings.NewReader(list.String()))
	}))
	defer lists.Close()
	signed := func(name, signature string) string {
		return strings.Replace(lists.URL, "//", "//me:hush@", 1) + "/" + name + ".csv?sig=hush" + signature
	}
	template := strings.Replace(s.Web.URL("http", "a.test", "/pic/{id}?w=512&key=hush"), "//", "//me:hush@", 1)
	letIn := func(r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		return password == "hush" && r.FormValue("key") == "hush"
	}
	s.serve(func(picture int, r *http.Request) bool { return letIn(r) && picture != 5 })

	s.Run(slices.Concat([]string{
		"download", signed("list", "1"), "--join", signed("table", "1"), "--join_on", "id", "--url_template", template, "--output", "out",
		"--number_sample_per_shard", "10", "--disable_all_reencoding", "--save_response_details", "--range", "0",
	}, s.Network())...)
	expectNoSecret(s.World, "out")
	s.Start("resume", "out", "--range", "all").Expect(1, "--url_list", "never saved", "--secret_url")
	s.Run("resume", "out", "--range", "all", "--url_list", signed("list", "2&token=hush"), "--join", signed("table", "2"), "--url_template", template)
	s.expectPictures(30, 5)

	s.serve(func(_ int, r *http.Request) bool { return letIn(r) })
	s.Start("retry", "out", "--causes", "all").Expect(1, "--url_template", "--secret_url")
	s.Run("retry", "out", "--causes", "all", "--url_template", template)

	s.Must(os.Remove(s.Path("out/00001.tar")))
	s.Must(os.Remove(s.Path("out/00001.parquet")))
	s.Start("verify", "out", "--repair", "--secret_url", template).Expect(1, "--url_list", "--secret_url")
	s.Env = append(s.Env, "IMG2DATASET_GO_SECRET_URL="+strings.Join([]string{template, signed("table", "3"), signed("list", "3")}, "\n"))
	s.Run("verify", "out", "--repair")
	s.expectPictures(30)
	expectNoSecret(s.World, "out")
	if !strings.Contains(readText(s.World, "out/00001.tar"), "/pic/12?w=512") {
		t.Error("the harmless parameter is gone")
	}
}
