package optout

import (
	"regexp"
	"strings"
	"testing"
)

func TestTags(t *testing.T) {
	tags := Tags{Agents: []string{"img2dataset", "mybot"}, Directives: []string{"noai", "noindex"}}
	for value, want := range map[string]bool{
		"noai":                            true,
		"nofollow, NoAI":                  true,
		"nofollow noindex":                true,
		"none":                            true,
		"Img2dataset: noai":               true,
		"MyBot: nofollow, noindex":        true,
		"*: noai":                         true,
		"otherbot: nofollow, mybot: noai": true,
		"noai, otherbot: nofollow":        true,
		"max-image-preview:large, noai":   true,
		"unavailable_after: Fri, 25 Jun 2030 15:00:00 GMT, noindex": true,
		"mybot: max-snippet: 20, noai":                              true,

		"":                         false,
		"all":                      false,
		"nofollow, noarchive":      false,
		"noaire":                   false,
		"max-image-preview: none":  false,
		"otherbot: noai":           false,
		"otherbot: nofollow, noai": false,
		"mybot: all, other: none":  false,

		"mybot: max-image-preview: none": false,
	} {
		if tags.Disallow(value) != want {
			t.Errorf("%q: want %v", value, want)
		}
	}
	if (Tags{}).Disallow("none, noai") {
		t.Error("with no directives nothing opts out")
	}
}

func TestRobots(t *testing.T) {
	for _, test := range []struct{ name, text, allowed, refused string }{
		{"empty", "", "/ /a", ""},
		{"a web page", "<html>Disallow: /</html>", "/a", ""},
		{"all", "\ufeffUser-agent: *\rDisallow: / # all\r", "/robots.txt", "/ /a"},
		{"empty rule", "User-agent: *\nDisallow:", "/a", ""},
		{"rule with no group", "Disallow: /\nUser-agent: *\nDisallow: /b", "/a", "/b"},
		{"longest wins", "User-agent: *\nDisallow: /a\nAllow: /a/b\nDisallow: /a/b/c", "/A /a/b/x", "/ab /a/b/c"},
		{"allow wins a tie", "User-agent: *\nDisallow: /a\nAllow: /a", "/a", ""},
		{"own group replaces *", "User-agent: *\nDisallow: /\nUser-agent: IMG2dataset/1.0\nDisallow: /b", "/a", "/b"},
		{"own group with no rules", "User-agent: *\nDisallow: /\nUser-agent: mybot", "/a", ""},
		{"groups combine", "user-agent: x\n\nuser-agent: mybot\nSitemap: /s\ndisallow: /a\nuser-agent: y\ndisallow: /b\nuser-agent: img2dataset\ndisallow: /c", "/b", "/a /c"},
		{"wildcards", "User-agent: *\nDisallow: /*.gif$\nDisallow: /a*b*c\nDisallow: /x$", "/p.gif?s /acb /xy", "/p/q.gif /a.gif.gif /a-b-c- /x"},
		{"encodings", "User-agent: *\nDisallow: /é\nDisallow: /%62az\nDisallow: /a%2Fb\nDisallow: /s%2A\nDisallow: /d%24", "/a/b /st", "/%c3%a9 /baz /a%2fb /s* /d$"},
	} {
		robots := ParseRobots(test.text, []string{"img2dataset", "mybot"})
		for want, targets := range map[bool]string{true: test.allowed, false: test.refused} {
			for target := range strings.FieldsSeq(targets) {
				if robots.Allows(target) != want {
					t.Errorf("%s: %s allowed: want %v", test.name, target, want)
				}
			}
		}
	}
}

// Patterns match as the regular expressions that they stand for.
func FuzzRobots(f *testing.F) {
	f.Add("/a*b$", "/axbb")
	f.Add("/*%2a*é", "/x*%C3%A9")
	f.Fuzz(func(t *testing.T, pattern, target string) {
		ParseRobots(pattern, nil).Allows(target)
		Tags{Directives: []string{"noai"}}.Disallow(pattern)
		pattern, target = normalize(pattern, false), normalize(target, true)
		expression := strings.NewReplacer(`\*`, ".*", `\$`, "$").Replace(regexp.QuoteMeta(pattern))
		if want, err := regexp.MatchString("^"+expression, target); err == nil && matches(pattern, target) != want {
			t.Fatalf("%q on %q: want %v", pattern, target, want)
		}
	})
}
