package trust

import (
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
)

func TestHostsAreThoseNamed(t *testing.T) {
	hosts, err := ParseHosts([]string{"A.test", "b.test:80", "*.c.test", "[::1]:81"})
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		"https://a.test:8443/": true, "http://x.a.test/": false, "http://xa.test/": false, "http://a.test.evil.test/": false, "http://a.test@evil.test/": false,
		"http://b.test/": true, "https://b.test/": false, "http://x.y.c.test/": true, "http://c.test/": false, "http://xc.test/": false,
		"http://[::1]:81/": true, "http://[::1]/": false,
	} {
		if u, _ := weburl.Parse(text); hosts.Contains(u.Origin) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
	for _, value := range []string{"", "https://a.test", "a.test/x", "a*.test", "*.", "a.test:x"} {
		if _, err := ParseHosts([]string{value}); err == nil {
			t.Errorf("%q was taken", value)
		}
	}
}
