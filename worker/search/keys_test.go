package search

import (
	"strings"
	"testing"
)

func keysIn(t *testing.T, content string, numbered bool) keys {
	t.Helper()
	k, err := readKeys(strings.NewReader(content), "keys", numbered)
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	for name, content := range map[string]string{
		"plain":            "000000000\n000010007\n",
		"old line ends":    "# takedown\r000000000\r000010007\r",
		"files":            "00000/000000000.jpg\ns3://bucket/set/00001/000010007.json\n",
		"first column":     "000000000;a, b\n\n000010007;c\n",
		"pandas":           ",caption,key\n5,\"a, b\",0\n6,c,10007\n",
		"tabs, and quoted": "url\tKey\nhttp://a.test/1,2\t\"000000000\"\nhttp://a.test/3\t 000010007 \n",
	} {
		k := keysIn(t, content, true)
		if !k.has("000000000") || !k.has("000010007") || k.has("000000005") || len(k.entries) != 2 {
			t.Errorf("%s: got %v", name, k.entries)
		}
	}
}

func TestKeysFromAColumnAreTakenAsTheyAre(t *testing.T) {
	k := keysIn(t, "007\na.b\n", false)
	if !k.has("007") || k.has("7") || k.has("a") {
		t.Errorf("got %v", k.entries)
	}
	if count, example := k.unknown(); count != 1 || example != "a.b" {
		t.Errorf("%d are unknown, such as %q", count, example)
	}
}
