package option

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

type tables struct {
	Group struct {
		Table string `opt:"table,path,several"`
	}
}

func TestEveryUseOfSeveralCounts(t *testing.T) {
	o := Declared[tables]()[0]
	for _, tc := range []struct {
		typed, want []string
		saved       string
	}{
		{[]string{"a,b"}, []string{"/a,b"}, `{"table":"/a,b"}`},
		{[]string{"a", "", `["b","c"]`}, []string{"/a", "/b", "/c"}, `{"table":["/a","/b","/c"]}`},
		{[]string{"None"}, nil, `{"table":""}`},
	} {
		var typed, opened, passedOn, empty tables
		if err := o.Set(&typed, tc.typed...); err != nil {
			t.Fatal(err)
		}
		_ = o.Rewrite(&typed, func(name string) (string, error) { return "/" + name, nil })
		if got := Each(typed.Group.Table); !slices.Equal(got, tc.want) {
			t.Errorf("%q gave %q", tc.typed, got)
		}
		saved, _ := Marshal(&typed)
		if err := Unmarshal(bytes.ReplaceAll(saved, []byte("["), []byte("[\n  ")), &opened); err != nil || string(saved) != tc.saved || opened != typed {
			t.Errorf("%q was saved as %s, and opened as %q: %v", tc.typed, saved, opened, err)
		}
		for _, flag := range Flags(&empty, &typed, func(Option[tables]) bool { return false }) {
			_ = o.Set(&passedOn, strings.TrimPrefix(flag, "--table="))
		}
		if passedOn != typed {
			t.Errorf("%q was passed on as %q", tc.typed, passedOn)
		}
	}
}
