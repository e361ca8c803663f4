package weburl

import (
	"errors"
	"strings"
	"testing"
)

func TestParseCleans(t *testing.T) {
	for text, want := range map[string]string{
		"http://a.test":                           "http://a.test/",
		"\ufeff  HTTPS://A.Test:443/Pic.JPG \r":   "https://a.test/Pic.JPG",
		"http://a.test/my café.jpg?q=é b#top":     "http://a.test/my%20caf%C3%A9.jpg?q=%C3%A9%20b",
		"http://a.test/my%20caf%c3%a9.jpg":        "http://a.test/my%20caf%c3%a9.jpg",
		"http://a.test/100%.jpg?off=5%&x=%2":      "http://a.test/100%25.jpg?off=5%25&x=%252",
		"http://a.test/%u4E2D%u65.jpg?%u4e2d":     "http://a.test/%u4E2D%25u65.jpg?%u4e2d",
		"http://a.test/caf\xe9.jpg":               "http://a.test/caf%E9.jpg",
		"http://a.test/w_1,h_2/[a]|b;c=d?s=a+b/=": "http://a.test/w_1,h_2/[a]|b;c=d?s=a+b/=",
		"http://a.test/x\r\nHost: evil":           "http://a.test/x%0D%0AHost:%20evil",
		"http://bücher.test/x":                    "http://xn--bcher-kva.test/x",
		"http://xn--bcher-kva.test./x":            "http://xn--bcher-kva.test/x",
		"http://b%C3%BCcher.test/x":               "http://xn--bcher-kva.test/x",
		"http://faß.test":                         "http://xn--fa-hia.test/",
		"http://My_Bucket.r3---sn.test/x":         "http://my_bucket.r3---sn.test/x",
		"http://a.test?x=1":                       "http://a.test/?x=1",
		"http://a.test:/x":                        "http://a.test/x",
		"http://a.test:443/x":                     "http://a.test:443/x",
		"http://me:p@ss@a.test/x":                 "http://a.test/x",
		`http:\\a.test\b\c.jpg?d\e`:               `http://a.test/b/c.jpg?d\e`,
		"http://a.test/a/../../b/./c/..":          "http://a.test/b/",
		"http://a.test/.img/http://b.test//c":     "http://a.test/.img/http://b.test//c",
		"http://[0:0::1]:8080/x":                  "http://[::1]:8080/x",
		"http://2130706433/":                      "http://127.0.0.1/",
		"http://0xA9.0376.43518/":                 "http://169.254.169.254/",
		"http://127.1/":                           "http://127.0.0.1/",
		"http://1.2.3.4.test/":                    "http://1.2.3.4.test/",
	} {
		if u, err := Parse(text); err != nil || u.String() != want {
			t.Errorf("Parse(%q) = %q, %v; want %q", text, u, err, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for want, texts := range map[error][]string{
		ErrEmpty:    {"", " \t"},
		ErrNoScheme: {"a.test/x.jpg", "/data/x.jpg", "not a url"},
		ErrScheme:   {"ftp://a.test/x", "file:///etc/passwd", "data:image/png;base64,AAAA"},
		ErrInvalid: {
			"http://", "http://a b.test/", "http://a..test/", "http://a.test:99999/", "http://a.test:x/", "http://[::1/",
			"http://[fe80::1%25lo]/", "http://1.2.3.256/", "http://1.2.3.4.5/", "http://a\r\n.test/", "http://a%0d.test/",
			"http://" + strings.Repeat("a", 64) + ".test/", "http://a.test/" + strings.Repeat("a", maxLength),
		},
	} {
		for _, text := range texts {
			if _, err := Parse(text); !errors.Is(err, want) {
				t.Errorf("Parse(%.40q): %v, want %v", text, err, want)
			}
		}
	}
}

func TestResolve(t *testing.T) {
	base, _ := Parse("https://a.test/b/c.jpg?d=/e")
	for ref, want := range map[string]string{
		"http://x.test/y": "http://x.test/y",
		"//x.test/y":      "https://x.test/y",
		"/y z":            "https://a.test/y%20z",
		"y?z":             "https://a.test/b/y?z",
		"../y":            "https://a.test/y",
		"?z":              "https://a.test/b/c.jpg?z",
		"#z":              "https://a.test/b/c.jpg?d=/e",
	} {
		if u, err := base.Resolve(ref); err != nil || u.String() != want {
			t.Errorf("Resolve(%q) = %q, %v; want %q", ref, u, err, want)
		}
	}
	if _, err := base.Resolve("file:///etc/passwd"); !errors.Is(err, ErrScheme) {
		t.Errorf("a redirect to a file: %v", err)
	}
}

// Whatever is accepted is safe in a request, and is not encoded a second time.
func FuzzParse(f *testing.F) {
	f.Add("http://me:x@Bücher.test:81/a b/../%zz%41?é#f", "../x y")
	f.Add("https://[::ffff:1.2.3.4]/\\.", "//0x7f.1")
	f.Fuzz(func(t *testing.T, text, ref string) {
		u, err := Parse(text)
		if err == nil {
			u, err = u.Resolve(ref)
		}
		clean := u.String()
		if err != nil || len(clean) > maxLength {
			return
		}
		if strings.ContainsFunc(clean+u.User, func(r rune) bool { return r <= ' ' || r > '~' }) || u.Target[0] != '/' {
			t.Fatalf("%q cannot be sent", clean)
		}
		if again, err := Parse(clean); err != nil || again.String() != clean {
			t.Fatalf("%q became %q, %v", clean, again, err)
		}
	})
}
