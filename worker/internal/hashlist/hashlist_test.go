package hashlist

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
)

func write(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "banned.txt")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t testing.TB, lines ...string) *List {
	t.Helper()
	lists, err := Read(write(t, strings.Join(lines, "\n")))
	if err != nil {
		t.Fatal(err)
	}
	return lists[0]
}

func flip(hash string, places []int) string {
	digest, _ := hex.DecodeString(hash)
	for _, place := range places {
		digest[place/8] ^= 1 << (place % 8)
	}
	return hex.EncodeToString(digest)
}

// withBits returns 64 digits with so many bits set.
func withBits(r *rand.Rand, set int) string {
	return flip(strings.Repeat("0", 64), r.Perm(pdqBits)[:set])
}

func TestListsAreReadAsToolsWriteThem(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	hash := withBits(r, 128)
	near := flip(hash, r.Perm(pdqBits)[:20])
	for text, kinds := range map[string]string{
		"HEX":                                  "sha256 pdq",
		"\ufeff# mine\r\n\r\nHEX  a b.jpg\r\n": "sha256 pdq",
		"# mine\rHEX\r":                        "sha256 pdq",
		"HEX,100,a.jpg":                        "sha256 pdq",
		"photos/pdq/a.jpg,HEX":                 "sha256 pdq",
		"hash=HEX,norm=128,quality=100":        "sha256 pdq",
		"id;hash\n7;\"HEX\"":                   "sha256 pdq",
		"sha256,pdq\n,HEX":                     "pdq",
		"HEX # not sha256":                     "sha256 pdq",
		"pdq HEX":                              "pdq",
		"PDQ:HEX":                              "pdq",
		"pdq_hash,quality\nHEX,90":             "pdq",
		"signal_type,signal_str\npdq,HEX":      "pdq",
		`{"type": "HASH_PDQ", "v": "HEX"}`:     "pdq",
		"sha256\npdq\nHEX":                     "pdq",
		"SHA-256\nHEX":                         "sha256",
		"SHA256 (a.jpg) = HEX":                 "sha256",
	} {
		list := read(t, strings.ReplaceAll(text, "HEX", strings.ToUpper(hash)))
		got := strings.Join(list.Kinds(), " ")
		if got != kinds || list.Has(pdq, near) != strings.Contains(kinds, pdq) || list.Has(sha256, hash) != strings.Contains(kinds, sha256) {
			t.Errorf("%q has the kinds %q, or matches wrongly", text, got)
		}
		if list.Has(sha256, near) {
			t.Errorf("%q matches a SHA-256 that is only near", text)
		}
	}
}

func TestEachKindMatchesOnlyItself(t *testing.T) {
	short, long := strings.Repeat("1a", 16), strings.Repeat("2b", 64)
	list := read(t, short+","+long)
	if !slices.Equal(list.Kinds(), []string{md5, sha512}) || !list.Has(md5, strings.ToUpper(short)) || !list.Has(sha512, long) {
		t.Errorf("an entry is lost among %v", list.Kinds())
	}
	if list.Has(sha512, short) || list.Has(pdq, long[:64]) || list.Has(md5, "") || list.Has("phash", "") {
		t.Error("something else matches")
	}
}

func TestATableGivesEveryColumnOfHashesButNoID(t *testing.T) {
	short, id, long := strings.Repeat("1a", 16), strings.Repeat("3c", 16), strings.Repeat("2b", 32)
	list := read(t, "uid,md5,sha256", id+","+short+","+long)
	if !list.Has(md5, short) || !list.Has(sha256, long) || list.Has(md5, id) || list.Has(pdq, long) {
		t.Errorf("it has %v", list.count)
	}
}

func TestRawBytesAreHashes(t *testing.T) {
	digest := bytes.Repeat([]byte{0xfe, 1}, 16)
	for _, typ := range []arrow.DataType{arrow.BinaryTypes.Binary, &arrow.FixedSizeBinaryType{ByteWidth: 32}} {
		rows, _ := json.Marshal([]map[string][]byte{{"sha256": digest}})
		schema := arrow.NewSchema([]arrow.Field{{Name: "sha256", Type: typ}}, nil)
		table, err := array.TableFromJSON(memory.DefaultAllocator, schema, []string{string(rows)})
		var file strings.Builder
		if err != nil || pqarrow.WriteTable(table, &file, 100, nil, pqarrow.DefaultWriterProps()) != nil {
			t.Fatal("no file was written", err)
		}
		if list := read(t, file.String()); !list.Has(sha256, hex.EncodeToString(digest)) {
			t.Errorf("%s gave %v", typ, list.count)
		}
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	good := strings.Repeat("1a", 32)
	for text, line := range map[string]string{
		"1.jpg,cat\n" + good:     "line 1",
		"pdq " + good[1:]:        "line 1",
		good + "\n\n" + good[2:]: "line 3",
		good + "\r\npdq none":    "line 2",
		"phash\n" + good[:16]:    "line 2",
	} {
		_, err := Read(write(t, text))
		if err == nil || !strings.Contains(err.Error(), "banned.txt, "+line+":") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestUnlabelledHashesAreJudgedByTheirBits(t *testing.T) {
	for _, c := range []struct {
		balanced, others      int
		needsSHA, needsPDQ    bool
		doubtSHA, doubtfulPDQ int
	}{
		{0, 1, true, false, 0, 0},
		{1, 0, false, true, 1, 0},
		{3, 0, false, true, 0, 0},
		{1, 1, true, false, 0, 1},
		{60, 940, true, false, 0, 60},
		{100, 900, true, true, 0, 0},
	} {
		r := rand.New(rand.NewPCG(2, 2))
		var lines []string
		for range c.balanced {
			lines = append(lines, withBits(r, 128))
		}
		for range c.others {
			lines = append(lines, withBits(r, 125))
		}
		l := read(t, lines...)
		if l.Needs(sha256) != c.needsSHA || l.Needs(pdq) != c.needsPDQ || l.Doubtful(sha256) != c.doubtSHA || l.Doubtful(pdq) != c.doubtfulPDQ {
			t.Errorf("%+v: got %v %v %d %d", c, l.Needs(sha256), l.Needs(pdq), l.Doubtful(sha256), l.Doubtful(pdq))
		}
	}
}

func TestPDQMatchesWithin31BitsAndNoFurther(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	hashes := []string{strings.Repeat("ffff0000", 8)} // the first and the last bucket
	for range 300 {
		hashes = append(hashes, withBits(r, 128))
	}
	list := read(t, hashes...)
	for i, hash := range hashes {
		// The hardest case has two wrong bits in every part but one.
		var spread []int
		for part := range parts {
			for _, bit := range r.Perm(partBits)[:2] {
				spread = append(spread, (part+i)%parts*partBits+bit)
			}
		}
		// Or four in every pair of parts but one, shared out anyhow.
		var paired []int
		for pair := range parts / 2 {
			for _, bit := range r.Perm(2 * partBits)[:4] {
				paired = append(paired, (pair+i)%(parts/2)*2*partBits+bit)
			}
		}
		for _, places := range [][]int{spread, paired, r.Perm(pdqBits)} {
			if !list.Has(pdq, hash) || !list.Has(pdq, flip(hash, places[:31])) || list.Has(pdq, flip(hash, places[:32])) {
				t.Fatalf("wrong for %s with the bits %v", hash, places[:32])
			}
		}
	}
}

func BenchmarkMillionPDQ(b *testing.B) {
	r := rand.New(rand.NewPCG(4, 4))
	hashes := make([]string, 1_010_000)
	for i := range hashes {
		hashes[i] = withBits(r, 128)
	}
	list, others := read(b, hashes[:1e6]...), hashes[1e6:]
	for i := 0; b.Loop(); i++ {
		if list.Has(pdq, others[i%len(others)]) {
			b.Fatal("a stranger matches")
		}
	}
}
