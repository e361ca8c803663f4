package e2e_test

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
)

// sharedList has a column for each option that the card's command must cope with. Row 2 fails
// only the first time that it is asked, row 4 has only its fallback, and rows 0 and 1 share an id.
func sharedList(w *e2e.World, name string, first int) string {
	var list bytes.Buffer
	for row := first; row < first+8; row++ {
		url := func(n int, query string) string {
			return w.Web.URL("http", "a.test", fmt.Sprintf("/pic/%d.jpg?list=%s&%s", n, name, query))
		}
		fields := map[string]any{
			"url": url(row, ""), "spare": url(row+50, ""), "urls": []any{url(row+20, ""), nil, url(row+30, fmt.Sprint("status=", 200+204*(row%2)))},
			"caption": fmt.Sprint("it's ", row), "id": fmt.Sprint("a/", max(row, 1)), "status": []string{"Cat", "dog"}[row%2],
			"boxes": [][]float64{{0.1, 0.1, 0.6, 0.6}}, "<odd> name's.x": row,
		}
		switch row {
		case 2:
			fields["url"] = url(row, "fail_first=1")
			fields["spare"] = nil
		case 4:
			fields["url"] = url(row, "status=404")
		}
		w.Must(json.NewEncoder(&list).Encode(fields))
	}
	return w.Write(name, list.String())
}

// followCard runs a card's commands where there is nothing but its dataset's Parquet files.
func followCard(w *e2e.World, dataset string) (copied string) {
	w.T.Helper()
	_, sharing, _ := strings.Cut(readText(w, dataset+"/README.md"), "## Making it again")
	_, script, found := strings.Cut(sharing, "```sh\n")
	if !found || strings.Contains(sharing, w.Dir) {
		w.T.Fatalf("the card of %s says %s", dataset, sharing)
	}
	script, _, _ = strings.Cut(script, "```")
	tables, _ := filepath.Glob(w.Path(dataset, "*.parquet"))
	for _, table := range tables {
		name := filepath.Base(table)
		w.Write(filepath.Join(dataset+"-shared", name), readText(w, filepath.Join(dataset, name)))
	}
	program := fmt.Sprintf(`img2dataset-go() { if [ $1 = download ]; then set -- "$@" %s; fi; %s "$@"; }`, strings.Join(w.Network(), " "), e2e.Binary())
	w.StartCommand(exec.Command("bash", "-c", fmt.Sprintf("%s\ncd %s-shared\n%s", program, dataset, script))).Expect(0)
	return dataset + "-shared/copy"
}

// tarMembers has the JSON of a dataset's samples parsed, less the place of a sample in its shard.
func tarMembers(w *e2e.World, dataset string) map[string]any {
	members := map[string]any{}
	tars, _ := filepath.Glob(w.Path(dataset, "*.tar"))
	for _, name := range tars {
		data, err := os.ReadFile(name)
		w.Must(err)
		for archive := tar.NewReader(bytes.NewReader(data)); ; {
			header, err := archive.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			w.Must(err)
			content, err := io.ReadAll(archive)
			w.Must(err)
			members[header.Name] = sha256.Sum256(content)
			var fields map[string]any
			if json.Unmarshal(content, &fields) == nil {
				delete(fields, "first_row")
				members[header.Name] = fields
			}
		}
	}
	return members
}

func sharedDownload(w *e2e.World, list, output, flags string) {
	w.T.Helper()
	w.Run(w.Job("download", list, output, 3, append(strings.Fields(flags), "--retries", "0", "--save_additional_columns", "*")...)...)
}

func TestTheCardsCommandGivesADownloadsBytes(t *testing.T) {
	w := world(t)
	expectSame := func(dataset string) string {
		t.Helper()
		copied := followCard(w, dataset)
		want, got := w.Digests(dataset), w.Digests(copied)
		for _, files := range []map[string][sha256.Size]byte{want, got} {
			maps.DeleteFunc(files, func(name string, _ [sha256.Size]byte) bool {
				return name == "README.md" || filepath.Ext(name) == ".parquet"
			})
		}
		if len(want) == 0 || !maps.Equal(want, got) {
			t.Errorf("%s has\n%v\nand its copy\n%v", dataset, slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got)))
		}
		return copied
	}
	for name, flags := range map[string]string{
		"boxes":    "--bbox_col boxes --key_col id --compute_hash md5 --encode_format png --perceptual_hash phash --save_response_details",
		"classes":  "--output_format imagefolder --label_col status --resize_mode bucket --bucket_step 16 --measure contrast",
		"spare":    "--output_format files --fallback_url_col spare --image_size 48x32",
		"unhashed": "--compute_hash None --where id!='a/2' --disable_all_reencoding --keep_extension",
		"grouped":  "--url_col urls --group_rows",
	} {
		sharedDownload(w, sharedList(w, name+".jsonl", 0), name, flags)
		w.Run("remove", name, "--where", "caption = 'it''s 5'", "--scrub")
		expectSame(name)
	}

	blocked := tarMembers(w, "boxes")["a_7.json"].(map[string]any)["md5"].(string)
	sharedDownload(w, sharedList(w, "a.jsonl", 0), "out", "--block_hashes "+w.Write("blocked.txt", blocked))
	sharedDownload(w, sharedList(w, "b.jsonl", 10), "out", "--incremental_mode extend --key_col id")
	w.Run("remove", "out", "--keys", w.Write("keys.txt", "000000\na_11\n"))
	if card := readText(w, "out/README.md"); !strings.Contains(card, "| removed by key | 2 |") {
		t.Errorf("the card is\n%s", card)
	}
	copied := expectSame("out")
	// The copy keeps checking hashes, and can be mended and passed on.
	w.Must(os.Truncate(w.Path(copied, "00001.tar"), 600))
	w.Run(append([]string{"verify", copied, "--repair"}, w.Network()...)...)
	w.Run(append([]string{"retry", copied, "--causes", "all"}, w.Network()...)...)
	if !reflect.DeepEqual(tarMembers(w, "out"), tarMembers(w, expectSame(copied))) {
		t.Error("a copy of the copy differs")
	}
}

func TestTheCardsCommandGivesAnExportsSamples(t *testing.T) {
	w := world(t)
	const blurred = "--bbox_col boxes --fallback_url_col spare --save_geometry"
	sharedDownload(w, sharedList(w, "a.jsonl", 0), "a", blurred)
	sharedDownload(w, sharedList(w, "b.jsonl", 10), "b", blurred)
	sharedDownload(w, "b.jsonl", "grouped", "--url_col urls --group_rows")
	export := func(output, args string) {
		w.Run(append([]string{"export", "--output_folder", output, "--number_sample_per_shard", "4"}, strings.Fields(args)...)...)
	}
	export("mixed", "a b --shuffle --caption_col id")
	export("small", "mixed --image_size 32 --extract_exif False")
	export("twice", "small --encode_format webp --where source_source_dataset=1")
	export("longer", "a --measure sharpness")
	export("smaller", "b --image_size 48")
	export("longer", "smaller --measure sharpness --incremental_mode extend")
	export("pairs", "grouped --image_size 32")
	w.Run("remove", "twice", "--where", "source_caption = 'it''s 12'")
	for _, dataset := range []string{"mixed", "twice", "longer", "pairs"} {
		if want, got := tarMembers(w, dataset), tarMembers(w, followCard(w, dataset)); len(want) == 0 || !reflect.DeepEqual(want, got) {
			t.Errorf("%s has\n%v\nand its copy\n%v", dataset, want, got)
		}
	}

	sharedDownload(w, "b.jsonl", "plain", "")
	for reason, args := range map[string]string{
		"differing options": "a plain", "left out the boxes": "a --save_additional_columns id", "came from files": "a/00000.tar",
	} {
		export("none", args+" --incremental_mode overwrite")
		if _, sharing, _ := strings.Cut(readText(w, "none/README.md"), "No command can"); !strings.Contains(sharing, reason) || strings.Contains(sharing, "```") {
			t.Errorf("the card of an export of %s ends in %q", args, sharing)
		}
	}
}
