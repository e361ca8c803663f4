package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
)

func TestLoopbackAmongStrangersIsNotAsked(t *testing.T) {
	w := world(t)
	w.Env = append(w.Env, "http_proxy="+w.Web.ProxyURL(), "NO_PROXY=", "no_proxy=")
	admin := w.Web.URL("http", "localhost", "/pic/admin")
	w.Write("a.txt", admin+"\n")
	w.Write("b.txt", w.Web.URL("http", "a.test", "/pic/a")+"\n"+admin+"\n")
	w.Run("prepare", "--input", "?.txt", "--output", "plan")
	w.Start("worker", "--input", "plan", "--range", "0").Expect(0, "address not allowed", "--allow_addresses")
	w.Run("resume", "images")
	w.Run("download", w.Write("mine.txt", w.Web.URL("http", "127.0.0.1", "/pic/mine")+"\n"), "--incremental_mode", "extend")
	w.Run("retry", "images", "--causes", "all")
	expectCauses(w, "images", map[string]int{"success": 2, "address not allowed": 2})
	if w.Web.Hits("/pic/admin") > 0 {
		t.Error("it was asked")
	}
}

func TestACredentialGoesToOneHost(t *testing.T) {
	w := world(t)
	const header = "Authorization: hush"
	many := w.List("many.csv", 6, "")
	w.Start(w.Job("download", many, "many", 3, "--header", header)...).Expect(1, "several hosts", "--header_hosts")
	w.Run(w.Job("prepare", many, "plan", 3)...)
	w.Start("worker", "--input", "plan", "--range", "0", "--header", header).Expect(1, "--header_hosts")
	if w.Web.Requests() > 0 {
		t.Fatal("a refused job sent a request")
	}
	w.Run("launch", "--input", "plan", "--header", header, "--header_hosts", "h1.test")
	for row := range 6 {
		if got := w.Web.Header(e2e.RowPath(row, "")).Get("Authorization"); (got != "") != (row == 1) {
			t.Errorf("row %d got %q", row, got)
		}
	}

	path := "/pic/a?status=401"
	one := w.Write("one.csv", fmt.Sprint("url,caption\n", strings.Repeat(w.Web.URL("http", "a.test", path)+",a\n", 2)))
	w.Run(w.Job("download", one, "one", 3)...)
	w.Run("retry", "one", "--causes", "401", "--header", header)
	if got := w.Web.Header(path).Get("Authorization"); got != "hush" {
		t.Errorf("the retry sent %q", got)
	}
}
