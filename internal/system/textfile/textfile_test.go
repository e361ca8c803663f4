package textfile

import (
	"io"
	"strings"
	"testing"
)

func TestMarksSelectTheEncoding(t *testing.T) {
	for content, want := range map[string]string{
		"":                      "",
		"a":                     "a",
		"caf\xe9":               "caf\xe9",
		"\xef\xbb\xbfcafé":      "café",
		"\xff\xfea\x00\xe9\x00": "aé",
		"\xfe\xff\x00a\x00\xe9": "aé",
		"\xff\xfea\x00\xe9":     "a\ufffd",
	} {
		if got := Decode(content); got != want {
			t.Errorf("Decode(%q) = %q, want %q", content, got, want)
		}
		got, err := io.ReadAll(NewReader(strings.NewReader(content)))
		if err != nil || string(got) != want {
			t.Errorf("reading %q gave %q, %v; want %q", content, got, err, want)
		}
	}
}
