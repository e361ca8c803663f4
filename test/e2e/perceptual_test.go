package e2e_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"image/png"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// lookalikes serves five rows: a picture, the same as a PNG, the same with an EXIF
// turn, another picture, and a page of text. The list has a phash column of its own.
func lookalikes(t *testing.T, onRequest func(*http.Request)) (w *e2e.World, list string, files [][]byte) {
	t.Parallel()
	first := testpic.JPEG(1, 200, 150)
	var second bytes.Buffer
	const turn = "\xff\xe1\x00\x22Exif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	if err := png.Encode(&second, testpic.Image(1, 200, 150)); err != nil {
		t.Fatal(err)
	}
	files = [][]byte{first, second.Bytes(), append([]byte("\xff\xd8"+turn), first[2:]...), testpic.JPEG(2, 200, 150), []byte("<html>")}
	w = e2e.New(t, standin.Options{OnRequest: onRequest, Picture: func(name string) []byte { return files[name[0]-'0'] }})
	text := "url,caption,phash\n"
	for i := range files {
		text += w.Web.URL("http", "h.test", fmt.Sprint("/pic/", i)) + ",text,theirs\n"
	}
	return w, w.Write("list.csv", text), files
}

func firstShard(w *e2e.World, dataset string) (outcomes []writer.Outcome) {
	d, err := writer.Open(w.T.Context(), w.Path(dataset), "")
	w.Must(err)
	shard, err := d.Read(w.T.Context(), writer.ShardName{Digits: 5}, true)
	w.Must(err)
	for row := range shard.Rows {
		outcome, err := shard.Outcome(row)
		w.Must(err)
		outcome.Image = bytes.Clone(outcome.Image)
		outcomes = append(outcomes, outcome)
	}
	w.Must(shard.Close())
	return outcomes
}

func TestPerceptualHashesAddColumnsAndChangeNoPicture(t *testing.T) {
	var missing atomic.Bool
	w, list, _ := lookalikes(t, func(r *http.Request) {
		if missing.Load() && r.URL.Path == "/pic/3" {
			r.URL.RawQuery = "status=404"
		}
	})
	w.Run(w.Job("download", list, "plain", 10)...)
	missing.Store(true)
	r := w.Run(w.Job("download", list, "hashed", 10, "--perceptual_hash", "pdq,phash", "--save_additional_columns", "*")...)
	if !strings.Contains(r.Stderr, `"list_phash"`) {
		t.Errorf("the list's phash was not renamed: %s", r.Stderr)
	}
	missing.Store(false)
	w.Run("retry", "hashed", "--causes", "all")
	w.Run(w.Job("download", list, "kept", 10, "--perceptual_hash", "phash", "--disable_all_reencoding")...)

	plain, hashed, kept := firstShard(w, "plain"), firstShard(w, "hashed"), firstShard(w, "kept")
	for i, o := range hashed[:4] {
		c := o.Columns
		if !bytes.Equal(o.Image, plain[i].Image) || len(fmt.Sprint(c["pdq"])) != 64 || c["pdq_quality"] == nil || len(fmt.Sprint(c["phash"])) != 16 {
			t.Errorf("row %d changed its picture, or has %v", i, c)
		}
		if kept[i].Columns["phash"] != c["phash"] {
			t.Errorf("row %d has %v with its bytes kept, and otherwise %v", i, kept[i].Columns, c)
		}
	}
	if string(kept[4].Image) != "<html>" || kept[4].Columns != nil {
		t.Errorf("the page of text became %+v", kept[4])
	}
}

func TestBlockHashesTakesPDQLists(t *testing.T) {
	w, list, files := lookalikes(t, nil)
	w.Run(w.Job("download", list, "hashed", 10, "--perceptual_hash", "pdq")...)
	pdq := firstShard(w, "hashed")[0].Columns["pdq"]
	const blocked, broken, page = "blocked by hash", "Image decoding error", "web page instead of an image"
	for i, c := range []struct {
		list, flag string
		want       map[string]int
	}{
		{fmt.Sprintf("%s,100,a.jpg\n%x\n", pdq, sha256.Sum256(files[3])), "--image_size=32", map[string]int{blocked: 4, page: 1}},
		{fmt.Sprint("pdq ", pdq), "--disable_all_reencoding", map[string]int{blocked: 3, "success": 1, broken: 1}},
		{fmt.Sprintf("%x", sha256.Sum256(files[0])), "--disable_all_reencoding", map[string]int{blocked: 1, "success": 4}},
	} {
		dataset := fmt.Sprint("blocked", i)
		w.Run(w.Job("download", list, dataset, 10, c.flag, "--block_hashes", w.Write("banned.txt", c.list))...)
		expectCauses(w, dataset, c.want)
	}
}
