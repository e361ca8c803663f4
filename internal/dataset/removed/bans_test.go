package removed

import (
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

func TestABanCatchesEveryFormOfItsURL(t *testing.T) {
	forms := []string{"http://a.test/x?a&b", "https://a.test/x?a&amp;b", "//a.test/x?a&b", "//a.test/x?a&amp;b"}
	digests := []uint64{digest("a.test/x?a&amp;b"), digest("//a.test/x?a&amp;b")} // as earlier releases kept them
	for _, form := range forms {
		digests = append(digests, uint64(URLOf(form)))
	}
	for i, banned := range digests {
		bans := Bans{urls: []ban{{digests: []uint64{banned}, cause: row.CauseRemovedBefore}}}
		for _, form := range forms {
			if bans.OfURL(form) == "" {
				t.Errorf("ban %d lets %s pass", i, form)
			}
		}
		if bans.OfURL("http://a.test/x?a&c") != "" {
			t.Errorf("ban %d catches another URL", i)
		}
	}
}
