package hostlist

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestLists(t *testing.T) {
	for list, want := range map[string]string{
		"a":                           "[a]",
		"a,b c, d":                    "[a b c d]",
		"me@host.example:2222":        "[me@host.example:2222]",
		"me@corp.example@host":        "[me@corp.example@host]",
		"node[08-11]":                 "[node08 node09 node10 node11]",
		"n[9-10,1, 3].x,other":        "[n9.x n10.x n1.x n3.x other]",
		"me@r[1-2]n[1-2]:22":          "[me@r1n1:22 me@r1n2:22 me@r2n1:22 me@r2n2:22]",
		"127.0.0.[2-3]:[22-23]":       "[127.0.0.2:22 127.0.0.2:23 127.0.0.3:22 127.0.0.3:23]",
		"::1,me@[fd00::2]:22,[::3]":   "[::1 me@[fd00::2]:22 ::3]",
		"a,a,me@a,a:22":               "[a me@a a:22]",
		"a slots=8 max_slots=9 # b,c": "[a]",
		"":                            "[]",
	} {
		if hosts, err := Read([]string{list}); err != nil || fmt.Sprint(hosts) != want {
			t.Errorf("%q gives %v, %v; want %s", list, hosts, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for list, want := range map[string]string{
		"-V": "write a host", "me@-v": "write a host", "-l@host": "write a host", "a;b": "write a host", "$HOST": "write a host",
		"a:ssh": "write a host", "@a": "write a host", "[a:b]": "write a host", "fe80::1%$x": "write a host",
		"a:0": "port", "a:65536": "port",
		"n[1-3": "not closed", "n[3-1]": "rising", "n[a-c]": "rising", "n[]": "rising",
		"n[0-4000000000]": "more than 10000", "n[1-200]m[1-200]": "more than 10000", "n[1-9000],m[1-9000]": "more than 10000",
		strings.Repeat("a", 5000): "longer than",
		"missing/hosts":           "no such file", "hosts.txt": "no such file",
	} {
		if hosts, err := Read([]string{list}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v, %v; want an error with %q", list, hosts, err, want)
		}
	}
}

func TestFiles(t *testing.T) {
	good, bad := filepath.Join(t.TempDir(), "my hosts"), filepath.Join(t.TempDir(), "bad")
	for path, text := range map[string]string{good: "\ufeff# rack 1\r\n a \r\n\r\nn[1-2] # new\r\na", bad: "a\n\nb?\n"} {
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if hosts, err := Read([]string{good, "b"}); err != nil || fmt.Sprint(hosts) != "[a n1 n2 b]" {
		t.Errorf("got %v, %v", hosts, err)
	}
	if _, err := Read([]string{bad}); err == nil || !strings.Contains(err.Error(), bad+", line 3") {
		t.Errorf("got %v, want the file and the line", err)
	}
}

func FuzzList(f *testing.F) {
	for _, seed := range []string{"me@r[1-2]n[01-02]:22,b", "[::1]:22 fe80::1%lo", "a slots=2 # b\nc", "n[1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var first, second list
		if _, err := first.add(text); err != nil {
			return
		}
		var written []string
		for _, h := range first.hosts {
			if h.Name == "" || h.Name[0] == '-' || strings.HasPrefix(h.User, "-") || strings.ContainsAny(h.User+h.Name, " \n'\"`$;&|<>()/") {
				t.Fatalf("%q gives the host %#v", text, h)
			}
			written = append(written, h.String())
		}
		if _, err := second.add(strings.Join(written, ",")); err != nil || !slices.Equal(first.hosts, second.hosts) {
			t.Fatalf("%q gives %v, which reads back as %v, %v", text, first.hosts, second.hosts, err)
		}
	})
}
