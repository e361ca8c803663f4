package secret

import (
	"strings"
	"testing"
)

func TestHide(t *testing.T) {
	// In what is wanted, # is the Mark.
	for text, want := range map[string]string{
		"https://me:hush@a.test/l.csv":                     "https://#@a.test/l.csv",
		"https://me:hu/sh@a.test/l.csv?to=a@hush":          "https://#@a.test/l.csv?#",
		"https://a.test/l.csv?dl=1&X-Amz-Signature=hush":   "https://a.test/l.csv?#",
		"HTTP://a.test:81/l.csv;session=hush?hush":         "HTTP://a.test:81/l.csv;session=#",
		"s3://key:hush@bucket/a?.csv":                      "s3://#@bucket/a?.csv",
		"https://me:hush@a.test/{id}.jpg?w=512&key=hush":   "https://#@a.test/{id}.jpg?w=512&key=#",
		"https://a.test/i?k=1234&id={id}&aHVzaA==&hush":    "https://a.test/i?k=#&id={id}&#&#",
		"{base}/i?token=hush-{id}&u=a/{id}?p=hushhushhush": "{base}/i?token=#{id}&u=a/{id}?p=#",
		"//{user}:hush@a.test/?a={id}.hushhushhush&{n}=hu": "//{user}#@a.test/?a={id}#&{n}#",
		"https://a.test/{id}?q=hushhushhushhush":           "https://a.test/{id}?q=#",

		"https://a.test:8443/@me/l.csv?download=true":    "",
		"https://a.test:81/{h[:2]}/@{id:03d}?f={id}.jpg": "",
		"https://a.test/REDACTED/l.csv":                  "",
		"hf://datasets/org/set@v1/a?.csv":                "",
		"/data/a@b/{id}?key=1":                           "",
	} {
		hides := want != ""
		want = strings.ReplaceAll(want, "#", Mark)
		if !hides {
			want = text
		}
		got := Hide(text)
		if got != want || Hide(got) != got || IsHidden(got) != hides || IsHidden(text) {
			t.Errorf("%s became %s, and then %s", text, got, Hide(got))
		}
	}
}

func TestOnlyTheTemplatesOwnURLsGetItsSecrets(t *testing.T) {
	templates := NewTemplates([]string{"https://a.test/l.csv?sig=1", "https://me:pass word@a.test/{id}?id={id}&key=a/secret"})
	const saved = "https://REDACTED@a.test/REDACTED?id=7&key=REDACTED"
	for url, want := range map[string]string{
		saved: "https://me:pass word@a.test/REDACTED?id=7&key=a/secret",
		"https://REDACTED@b.test/7?id=7&key=REDACTED": "https://REDACTED@b.test/7?id=7&key=REDACTED",
		"https://a.test/l.csv?REDACTED":               "https://a.test/l.csv?REDACTED",
	} {
		if got := templates.Reveal(url); got != want {
			t.Errorf("%s is asked as %s", url, got)
		}
	}
	for final, want := range map[string]string{
		"https://a.test/REDACTED?id=7&key=a/secret":   "https://a.test/REDACTED?id=7&key=REDACTED",
		"https://cdn.test/a%2Fsecret/7?w=5&t=derived": "https://cdn.test/REDACTED/7?w=5&t=REDACTED",
	} {
		if got := templates.Scrub(final, saved); got != want {
			t.Errorf("%s is saved as %s", final, got)
		}
	}
}
