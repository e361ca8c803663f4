package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

func TestFollowingTheSummaryBringsBackEveryRow(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, standin.Options{Picture: func(name string) []byte {
		if name == "large" {
			return append(numbered(0), make([]byte, 200_000)...)
		}
		return numberedByName(name)
	}})
	// The host names stand for loopback addresses, which the guard bars too.
	rows := []string{
		w.Web.URL("http", "localhost", "/pic/1"),
		w.Write("own.jpg", string(numbered(2))),
		w.Web.URL("http", "localhost", "/pic/large"),
		w.Web.URL("https", "badcert.test", "/pic/3"),
		w.Web.URL("http", "localhost", "/pic/4?status=404"),
	}
	job := []string{"download", w.Write("list.txt", strings.Join(rows, "\n")), "--output_folder", oddName,
		"--dns_servers", w.Web.DNSAddr(), "--allow_addresses", "localhost", "--max_bytes", "100kB", "--number_sample_per_shard", "2"}
	w.Run(job...)
	r := w.Start(append(job, "--allow_local_files")...).Expect(0, "Nothing was left")
	w.Follow(r, "may work with --allow_local_files").Expect(0, "Recovered 1 of the 1 row")
	r = w.Follow(w.Run("status", oddName), "may work with --max_bytes").Expect(0, "Recovered 1 of the 1 row")
	// Each retry's own flags are needed by the next.
	r = w.Follow(r, "may work with --allow_addresses").Expect(0, "certificate not trusted")
	r = w.Follow(r, "may work with --ignore_ssl_certificate").Expect(0, "The whole dataset has 4 images from 5 rows")

	_, retried, _ := strings.Cut(r.Stdout, "Failed, ")
	_, status, _ := strings.Cut(w.Run("status", oddName).Stdout, "Failed, ")
	if retried != status || !strings.Contains(status, "404") {
		t.Errorf("retry counts %s\nand status %s", retried, status)
	}

	w.Must(os.Truncate(w.Path(oddName, "00000.tar"), 100))
	w.Follow(w.Start("verify", w.Path(oddName), "--allow_local_files").Expect(1), "to mend them").Expect(0)
	w.Must(os.Truncate(w.Path(oddName, "00000_stats.json"), 0))
	w.Follow(w.Run("status", oddName), "unreadable").Expect(0)
	expectCauses(w, oddName, map[string]int{"success": 4, "HTTP Error 404: Not Found": 1})
}

func TestAListWithoutURLsStopsAndItsCorrectionWorks(t *testing.T) {
	w := numberedWeb(t)
	table, bare := "link,TEXT\n", ""
	for row := range 40 {
		url := w.Web.URL("https", "127.0.0.1", fmt.Sprint("/pic/", row))
		caption := fmt.Sprint("picture ", row)
		if row == 0 {
			caption = url // as some of LAION's are
		}
		table += url + "," + caption + "\n"
		bare += strings.TrimPrefix(url, "https://") + "\n"
	}
	for name, tc := range map[string]struct {
		flags []string
		cell  string
	}{
		"wrong column": {[]string{w.Write("list.csv", table), "--url_col", "TEXT"}, `"picture 1"`},
		"no scheme":    {[]string{w.Write("bare.txt", bare)}, `"127.0.0.1:`},
	} {
		r := w.Start(append([]string{"download", "--output_folder", w.Path(name)}, tc.flags...)...).Expect(1, tc.cell)
		if exists(w.Path(name)) {
			t.Errorf("%s left a folder", name)
		}
		w.Follow(r, tc.cell).Expect(0, "40 images")
		w.Start(append([]string{"download", "--output_folder", name, "--incremental_mode", "overwrite"}, tc.flags...)...).Expect(1, tc.cell)
		expectCauses(w, name, map[string]int{"success": 40})
	}

	w.Write("late/a.txt", strings.Repeat("no url\n", 5000))
	w.Write("late/b.txt", strings.Repeat("no url\n", 5000)+w.Web.URL("http", "localhost", "/pic/1"))
	w.Start("download", "late", "--output_format", "dummy").Expect(0, "1 image from 10,001 rows")
	w.StartCommand(exec.Command("sh", "-c", `(cat late/a.txt; sleep 0.7; cat late/b.txt) | "$0" prepare -`, e2e.Binary())).Expect(0, "10,001 rows")
}

func TestWarningsAboutTheSamples(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, standin.Options{Picture: func(name string) []byte {
		if name == "png" {
			return testpic.PNG(1, 20, 20)
		}
		return numberedByName(name)
	}})
	download := func(output string, picture func(row int) any) e2e.Result {
		list := ""
		for row := range 300 {
			list += w.Web.URL("http", "localhost", fmt.Sprint("/pic/", picture(row), "?row=", row)) + "\n"
		}
		return w.Run("download", w.Write(output+".txt", list), "--output_folder", output, "--number_sample_per_shard", "100", "--disable_all_reencoding", "--keep_extension")
	}
	if r := download("just 1%", func(row int) any { return min(row, 297) }); strings.Contains(r.Stderr, "one picture") || strings.Contains(r.Stderr, "mixed") {
		t.Errorf("a false alarm: %s", r.Stderr)
	}
	r := download("over 1%", func(row int) any {
		if row >= 296 {
			return "png"
		}
		return row
	})
	if !strings.Contains(r.Stderr, "one picture makes up 4 of the 300 samples") || !strings.Contains(r.Stderr, `"jpg;png"`) {
		t.Errorf("got %s", r.Stderr)
	}
	w.Follow(r, "one picture").Expect(0, "Would remove 4 samples")
}
