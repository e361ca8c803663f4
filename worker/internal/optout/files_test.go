package optout

import (
	"crypto/md5"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
)

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestReadHosts(t *testing.T) {
	hosts, err := ReadHosts(option.Several(
		write(t, "a.txt", "\ufeffxxx\nA.test\r\n\n# note\n*.b.test # why, see z.test\nhttps://c.test:8443/x\n0.0.0.0 d.test e.test\nbücher.test\n192.0.2.1\n2001:db8::1"),
		write(t, "hosts", "127.0.0.1\tlocalhost\n127.0.0.1\tf.test\n::1\tip6-loopback\n"),
		write(t, "c.csv", ",name,score\n0,g.test,0.31\n"),
		write(t, "d.txt", "192.0.2.2\tspam\nh.test\tspam\n"),
		write(t, "e.json", `[{"domain": "i.test", "url": "http://z.test/"}]`),
		write(t, "f.txt", "\xff\xfej\x00.\x00b\x00"),
	))
	if err != nil {
		t.Fatal(err)
	}
	for want, names := range map[bool]string{
		true:  "a.xxx a.test x.y.a.test x.b.test c.test d.test e.test xn--bcher-kva.test 192.0.2.1 2001:db8::1 f.test g.test 192.0.2.2 h.test i.test j.b",
		false: "test aa.test a.test.org 0.0.0.0 127.0.0.1 z.test spam name",
	} {
		for name := range strings.FieldsSeq(names) {
			if hosts.Contains(name) != want {
				t.Errorf("%s blocked: want %v", name, want)
			}
		}
	}
	for text, want := range map[string]string{
		"a.test\nb.test c.test":               "hosts.txt, line 2",
		"a.test\nb!c":                         "hosts.txt, line 2",
		"a.test,b.test":                       "could each hold the hosts",
		"000000007":                           "line 1",
		"cat.jpg":                             "line 1",
		fmt.Sprintf("%x", md5.Sum([]byte{1})): "line 1",
	} {
		if _, err := ReadHosts(write(t, "hosts.txt", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestANoteIsNoPartOfAURL(t *testing.T) {
	// @ stands for a host. The last is a URL that must not be listed.
	for _, c := range [][4]string{
		{"u.csv", "@/3.jpg,dmca", "/3.jpg", "/3"},
		{"u.txt", "@/3.jpg,dmca,2024/01/02", "/3.jpg", "/3"},
		{"u.txt", "@/1.jpg\n@/2.jpg\n@/3.jpg\tcase_17/a", "/3.jpg", "/3"},
		{"u.txt", "@/3.jpg  not ours", "/3.jpg", "/3"},
		{"u.txt", "@/i?id=3, not ours", "/i?id=3", "/i"},
		{"u.csv", "@/i?id=3,17", "/i?id=3", "/i"},
		{"u.txt", "@/w_1,h_2/3.jpg;dmca", "/w_1,h_2/3.jpg", "/w_1"},
		{"u.txt", "@/i?id=3,17", "/i?id=3,17", "/i?id=3"},
		{"u.txt", "@/3.jpg,w_200", "/3.jpg,w_200", "/3.jpg"},
		{"u.txt", "@/my cat", "/my cat", "/my"},
		{"u.csv", "@/a,b.jpg\n@/c,d.jpg", "/a,b.jpg", "/a"},
		{"u.csv", "\"@/a,b\",dmca", "/a,b", "/a"},
		{"u.tsv", "@/a,b\tdmca", "/a,b", "/a"},
		{"u.csv", "why;link\nx;@/a,b", "/a,b", "/a"},
		{"u.csv", "url,why\n@/a,b.jpg,dmca", "/a,b.jpg", "/a"},
		{"u.csv", "page,url\n@/page,@/3.jpg", "/3.jpg", "/page"},
		{"u.json", `{"page": {"0": "@/page"}, "url": {"0": "@/a,b"}}`, "/a,b", "/a"},
	} {
		const host = "http://a.test"
		urls, err := ReadURLs(write(t, c[0], strings.ReplaceAll(c[1], "@", host)))
		listed, _ := weburl.Parse(host + c[2])
		other, _ := weburl.Parse(host + c[3])
		if err != nil || !urls.Contains(listed) || urls.Contains(other) {
			t.Errorf("%s, %q: has %s %v, has %s %v, %v", c[0], c[1], c[2], urls.Contains(listed), c[3], urls.Contains(other), err)
		}
	}
}

func TestNoURLIsPassedOver(t *testing.T) {
	for text, want := range map[string]string{
		"a.test/1.jpg\nhttp://a.test/2.jpg":              "line 1",
		"url,why\nhttp://a.test/1,x\n,http://a.test/2":   "line 3",
		"link,page\nhttp://a.test/1,http://a.test/page":  "u.txt#link",
		"http://a.test/1.jpg\thttp://a.test/complaint/1": "the columns 1 and 2 could each",
	} {
		if _, err := ReadURLs(write(t, "u.txt", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
