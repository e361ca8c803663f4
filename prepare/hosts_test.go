package prepare

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/web/trust"
)

const credential = "header=Authorization: hush"

func loopbackURLs(rows int) string { return strings.Repeat("http://localhost:8080/a.jpg\n", rows) }

func TestOnlyAListThatIsAllLoopbackMayReachIt(t *testing.T) {
	for name, tc := range map[string]struct {
		files []string
		want  bool
	}{
		"all":          {[]string{loopbackURLs(3000), "http://127.1/a\nno URL\nhttps://[::1]:1/b\n"}, true},
		"first":        {[]string{loopbackURLs(1) + urls(0, 5)}, false},
		"last":         {[]string{urls(0, 5) + loopbackURLs(1)}, false},
		"all but one":  {[]string{loopbackURLs(3000) + urls(0, 1)}, false},
		"another file": {[]string{loopbackURLs(30), urls(0, 1)}, false},
		"no scheme":    {[]string{loopbackURLs(30) + "//host.test/a\n"}, false},
	} {
		folder := t.TempDir()
		for i, content := range tc.files {
			writeFile(t, filepath.Join(folder, string(rune('a'+i))+".txt"), content)
		}
		if got := prepared(t, configFor(t, folder, "number_sample_per_shard=1000")).plan.Manifest().Loopback; got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAPipeIsJudgedByItsFirstShardAndHeldToThat(t *testing.T) {
	pipe, _ := piped(t, loopbackURLs(1)+urls(0, 3), false)
	if prepared(t, configFor(t, pipe, "number_sample_per_shard=1")).plan.Manifest().Loopback {
		t.Error("one row made the list loopback")
	}

	pipe, writer := piped(t, loopbackURLs(12), true)
	list, err := OpenList(t.Context(), configFor(t, pipe, "number_sample_per_shard=10"), OpenOptions{})
	must(t, err)
	defer list.Close() //nolint:errcheck // only read
	plan, err := Create(t.Context(), t.TempDir(), list, 0)
	must(t, err)
	_, _ = writer.WriteString(urls(0, 1) + loopbackURLs(20))
	must(t, writer.Close())
	wantError(t, plan.Write(t.Context(), list, Hooks{}), "host.test", "--allow_addresses localhost")
	if written, _ := plan.WrittenShards(t.Context()); !plan.Manifest().Loopback || len(written) > 1 {
		t.Errorf("shards %v were written of %+v", written, plan.Manifest())
	}
}

func TestACredentialNeedsOneHostOrNamedOnes(t *testing.T) {
	one := urls(0, 3000) + "https://HOST.test:443/a\n/a/path\n"
	for _, other := range []string{"", "http://other.test/a\n", "http://host.test:81/a\n"} {
		file := writeFile(t, filepath.Join(t.TempDir(), "list.txt"), one+other)
		pipe, _ := piped(t, one+other, false)
		plan := prepared(t, configFor(t, file, "number_sample_per_shard=1000", "header=Referer: a")).plan
		hosts, err := plan.HeaderHosts(t.Context(), configFor(t, file, credential))
		check := func() {
			t.Helper()
			if other != "" {
				wantError(t, err, "Authorization", "several hosts", "--header_hosts")
				return
			}
			must(t, err)
			wantEqual(t, hosts, []string{"host.test"})
		}
		check()
		for _, list := range []string{file, pipe} {
			var o outcome
			o, err = prepareWith(t, t.TempDir(), configFor(t, list, credential, "number_sample_per_shard=1000"), nil)
			if err == nil {
				hosts = o.plan.Manifest().Options.HeaderHosts
			}
			check()
		}
		prepared(t, configFor(t, file, credential, "header_hosts=host.test"))
	}
}

func TestAPlanThatLacksShardsHasNoOneHost(t *testing.T) {
	file := writeFile(t, filepath.Join(t.TempDir(), "list.txt"), urls(0, 10)+"http://other.test/a\n")
	o, err := prepareWith(t, t.TempDir(), configFor(t, file, "number_sample_per_shard=10"), func(id int) bool { return id == 0 })
	must(t, err)
	_, err = o.plan.HeaderHosts(t.Context(), configFor(t, file, credential))
	wantError(t, err, "not all the rows' hosts can be known", trust.ErrWhichHosts.Error())
}
