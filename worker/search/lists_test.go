package search

import "testing"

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
