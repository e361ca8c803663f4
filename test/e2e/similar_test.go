package e2e_test

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/image/draw"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// blotches serves /pic/SEED-WIDTH: one picture for each seed, at any size. Seeds from 100 are plain.
func blotches(name string) []byte {
	var seed uint64
	var width int
	_, _ = fmt.Sscanf(name, "%d-%d", &seed, &width)
	random := rand.New(rand.NewPCG(seed, 0))
	coarse := image.NewGray(image.Rect(0, 0, 12, 12))
	for i := range coarse.Pix {
		coarse.Pix[i] = uint8(random.IntN(256))
		if seed >= 100 {
			coarse.Pix[i] = uint8(seed)
		}
	}
	picture := image.NewRGBA(image.Rect(0, 0, width, width/2))
	draw.BiLinear.Scale(picture, picture.Rect, coarse, coarse.Rect, draw.Src, nil)
	var file bytes.Buffer
	_ = jpeg.Encode(&file, picture, nil)
	return file.Bytes()
}

// downloadCopies has shards of ten rows. Pictures 1 and 2 come again in the second.
func downloadCopies(t *testing.T, flags ...string) *e2e.World {
	t.Parallel()
	w := e2e.New(t, standin.Options{Picture: blotches})
	list := "url,caption\n"
	for _, name := range []string{
		"0-200", "1-200", "2-768", "3-200", "4-200", "5-200", "6-200", "100-200", "200-200", "9-200",
		"1-320", "2-512", "1-320", "13-200",
	} {
		list += w.Web.URL("http", "h.test", "/pic/"+name) + ",a picture\n"
	}
	w.Run(w.Job("download", w.Write("list.csv", list), "out", 10, append(flags, "--image_size", "128")...)...)
	return w
}

func TestOfSimilarPicturesTheLargestStays(t *testing.T) {
	for name, flags := range map[string][]string{
		"by the column": {"--perceptual_hash", "phash"}, "by the pictures": nil, "with no hash at all": {"--compute_hash", "None"},
	} {
		t.Run(name, func(t *testing.T) {
			w := downloadCopies(t, flags...)
			w.Run("remove", "out", "--duplicates", "similar")
			const cause = "as a duplicate"
			expectRemoved(w, "out", map[int]string{1: cause, 11: cause, 12: cause})
			w.Start("remove", "out", "--duplicates", "similar").Expect(0, "Nothing to remove")
		})
	}
}

// downloadPictures stores them with the default options, in shards of ten rows.
func downloadPictures(t *testing.T, pictures []image.Image) *e2e.World {
	files := map[string][]byte{}
	for i, m := range pictures {
		files[strconv.Itoa(i)] = testpic.AsJPEG(m, 90)
	}
	w := e2e.New(t, standin.Options{Picture: func(name string) []byte { return files[name] }})
	list := "url,caption\n"
	for i := range pictures {
		list += w.Web.URL("http", "h.test", fmt.Sprint("/pic/", i)) + ",a picture\n"
	}
	w.Run(w.Job("download", w.Write("list.csv", list), "out", 10, "--image_size", "256", "--resize_mode", "border")...)
	return w
}

func TestReceiptsAndMugsAllStayButTheirCopiesGo(t *testing.T) {
	t.Parallel()
	var pictures []image.Image
	for seed := range uint64(40) {
		pictures = append(pictures, testpic.Receipt(seed, []int{18, 1}[seed%2]))
	}
	for i := range 10 {
		pictures = append(pictures, testpic.Mug(testpic.Hue(i), 350))
	}
	want := map[int]string{}
	for _, original := range []int{4, 7, 33, 42} {
		want[len(pictures)] = "as a duplicate"
		pictures = append(pictures, testpic.Scaled(pictures[original], 0.7))
	}
	w := downloadPictures(t, pictures)
	w.Run("remove", "out", "--duplicates", "similar")
	expectRemoved(w, "out", want)
	w.Start("remove", "out", "--duplicates", "similar").Expect(0, "Nothing to remove")
}

func TestASharpPhotoStaysWhicheverComesFirst(t *testing.T) {
	t.Parallel()
	first, second := testpic.Image(1, 640, 480), testpic.Image(2, 640, 480)
	w := downloadPictures(t, []image.Image{testpic.Blurred(first, 2), first, second, testpic.Blurred(second, 2)})
	w.Run("remove", "out", "--duplicates", "similar")
	expectRemoved(w, "out", map[int]string{0: "as a duplicate", 3: "as a duplicate"})
}

func TestAPDQListRemovesRescaledCopies(t *testing.T) {
	w := downloadCopies(t, "--perceptual_hash", "pdq")
	dataset, err := writer.Open(t.Context(), w.Path("out"), "")
	w.Must(err)
	shard, err := dataset.Read(t.Context(), writer.ShardName{Digits: 5}, false)
	w.Must(err)
	list := "pdq\n"
	for _, row := range []int{2, 7} { // the second is plain, so its hash means nothing
		outcome, err := shard.Outcome(row)
		w.Must(err)
		list += fmt.Sprintln(outcome.Columns["pdq"])
	}
	w.Must(shard.Close())
	w.Run("remove", "out", "--hashes", w.Write("pdq.txt", list))
	expectRemoved(w, "out", map[int]string{2: "by hash", 11: "by hash"})

	// Without the column the stored pictures are hashed, also for entries that might be SHA-256s.
	w.Run(w.Job("download", "list.csv", "without", 10, "--image_size", "256", "--resize_mode", "border")...)
	w.Run("remove", "without", "--hashes", w.Write("either.txt", strings.Fields(list)[1]))
	expectRemoved(w, "without", map[int]string{2: "by hash", 11: "by hash"})

	w.Run(w.Job("download", "list.csv", "cropped", 10, "--resize_mode", "center_crop")...)
	w.Start("remove", "cropped", "--hashes", "pdq.txt").Expect(1, "shards 0-1 (samples without pdq that are cropped")
}

func TestLeaksAndResizedRepeatsGo(t *testing.T) {
	w := downloadCopies(t, "--perceptual_hash", "phash")
	w.Must(os.Mkdir(w.Path("eval"), 0o755))
	w.Write("eval/three.jpg", string(blotches("3-640")))
	w.Write("eval/stranger.jpg", string(blotches("77-640")))
	w.Run("export", w.Write("five.jpg", string(blotches("5-300"))), "--output_folder", "held", "--resize_mode", "center_crop", "--image_size", "96")
	for _, source := range []string{"out", ".", "o*/*.tar"} {
		w.Start("remove", "out", "--similar_to", source).Expect(1, "overlaps the dataset")
	}

	flags := []string{"remove", "out", "--similar_to", "eval", "--similar_to", "held", "--max_repeats", "2", "--duplicates", "similar"}
	w.Run(append(flags, "--dry_run")...)
	page, err := os.ReadFile(w.Path("would-remove.html"))
	w.Must(err)
	if !strings.Contains(string(page), "eval/three.jpg") || strings.Contains(string(page), "stranger") {
		t.Error("the page does not show what the pictures look like")
	}
	w.Run(flags...)
	const leak, repeat = "as similar to a given picture", "as a repeated picture"
	expectRemoved(w, "out", map[int]string{3: leak, 5: leak, 1: repeat, 10: repeat, 12: repeat, 11: "as a duplicate"})

	w.Write("eval/broken.jpg", "<html>")
	w.Start("remove", "out", "--similar_to", "eval").Expect(1, "broken.jpg")
}
