package removed

import (
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

func TestABanCatchesEverySpellingOfItsURL(t *testing.T) {
	spellings := []string{"http://a.test/x?a&b", "https://a.test/x?a&amp;b", "//a.test/x?a&b", "//a.test/x?a&amp;b"}
	digests := []uint64{digest("a.test/x?a&amp;b"), digest("//a.test/x?a&amp;b")} // as earlier releases kept them
	for _, spelling := range spellings {
		digests = append(digests, uint64(URLOf(spelling)))
	}
	for i, banned := range digests {
		bans := Bans{urls: []ban{{digests: []uint64{banned}, cause: row.CauseRemovedBefore}}}
		for _, spelling := range spellings {
			if bans.OfURL(spelling) == "" {
				t.Errorf("ban %d lets %s pass", i, spelling)
			}
		}
		if bans.OfURL("http://a.test/x?a&c") != "" {
			t.Errorf("ban %d catches another URL", i)
		}
	}
}
