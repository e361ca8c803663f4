package search

import (
	"reflect"
	"testing"
)

// A stopped pass is known by this text, so that the same command starts it anew.
func TestTheIdentityIsThatOfEarlierReleases(t *testing.T) {
	const earlier = `search.Request{Keys:"/keys.txt", URLs:"", Hashes:"", Hosts:"", Where:"", MaxRepeats:20, Duplicates:"similar", ` +
		`Scrub:false, SkipMoved:false, AllowUnmatched:false, Preview:""}`
	r := Request{Keys: "/keys.txt", MaxRepeats: 20, Duplicates: Similar}
	if got := r.Identity(); got != earlier {
		t.Errorf("got %s", got)
	}
	r.SimilarTo = "s3://bucket/eval"
	if r.Identity() == earlier {
		t.Error("SimilarTo makes no difference")
	}
}

func TestTheIdentityHasEachFieldThatChoosesRows(t *testing.T) {
	var r Request
	for field, value := range reflect.ValueOf(&r).Elem().Fields() {
		before := r.Identity()
		switch field.Type.Kind() {
		case reflect.String:
			value.SetString("/a \"b\"\x00/c")
		case reflect.Int:
			value.SetInt(7)
		default:
			value.SetBool(true)
		}
		if isIgnored := field.Name == "Preview" || field.Name == "AllowUnmatched"; isIgnored != (r.Identity() == before) {
			t.Errorf("with %s it is %s", field.Name, r.Identity())
		}
	}
	const want = `search.Request{Keys:"/a \"b\"\x00/c", URLs:"", Hashes:"", Hosts:"", Where:"", MaxRepeats:0, Duplicates:"", ` +
		`Scrub:false, SkipMoved:false, AllowUnmatched:false, Preview:"", SimilarTo:"/eval", ImageCol:""}`
	if got := (Request{Keys: r.Keys, SimilarTo: "/eval"}).Identity(); got != want {
		t.Errorf("got %s", got)
	}
}
