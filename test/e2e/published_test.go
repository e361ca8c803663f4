package e2e_test

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/hub"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

// publishedLists makes small lists in the shapes that the manual names. Those under
// hub/ are for the stand-in Hub, and those under sites/ for a web server.
const publishedLists = `
import sys, os, gzip, json, numpy, pyarrow as pa, pyarrow.parquet as pq
os.chdir(sys.argv[1])
urls, captions = sys.argv[2:], [f"picture {i}" for i in range(len(sys.argv) - 2)]
def made(path):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    return path
def parquet(path, url, caption, urls=urls, **more):
    columns = {url: urls, caption: captions[:len(urls)], **{k: [v] * len(urls) for k, v in more.items()}}
    pq.write_table(pa.table(columns), made(path))
parquet("laion-meta/part-0.parquet", "URL", "TEXT", similarity=0.3)
parquet("mscoco.parquet", "URL", "TEXT")
open("urls.txt", "w").write("\n".join(urls))
json.dump({"image_urls": urls, "captions": captions}, open("sbu-captions-all.json", "w"))

for part, punsafe in enumerate([0.0, 0.5]):
    parquet(f"hub/laion/relaion2B-en-research-safe/part-{part}.parquet", "url", "caption", similarity=0.4, punsafe=punsafe)
parquet("hub/kakaobrain/coyo-700m/data/part-0.parquet", "url", "text", clip_similarity_vitb32=0.3, nsfw_score_opennsfw2=0.0)
for path, uid in [("1b/0", 1), ("small/0", 1), ("small/1", 2)]:
    parquet(f"hub/mlfoundations/datacomp_{path}.parquet", "url", "text", uid=f"{uid:032x}", face_bboxes=[[0.1, 0.1, 0.4, 0.4]])
numpy.save("subset.npy", numpy.array([(0, 2)], dtype="u8,u8"))
parquet("hub/ChristophSchuhmann/MS_COCO_2017_URL_TEXT/mscoco.parquet", "URL", "TEXT")
parquet("hub/HuggingFaceM4/OBELICS/default/train/0000.parquet", "images", "texts", urls=[[None] + urls])

open(made("sites/gcc-data/Train/GCC-training.tsv"), "w").writelines(f"{c}\t{u}\n" for u, c in zip(urls, captions))
open(made("sites/conceptual_12m/cc12m.tsv"), "w").writelines(f"{u}\t{c}\n" for u, c in zip(urls, captions))
with gzip.open("sites/photos.csv.gz", "wt") as photos:
    photos.write("photo_id\tobservation_uuid\textension\tlicense\n1\ta\tjpg\tCC0\n2\tb\tjpeg\tCC-BY\n")
`

// publish serves the lists that the manual names, each with two pictures to fetch.
// It returns what points a command at them in place of the real sites.
func publish(w *e2e.World) (redirect func(script string) string) {
	testenv.Python(w.T, publishedLists, w.Dir, w.Web.URL("http", "localhost", "/pic/a"), w.Web.URL("https", "127.0.0.1", "/pic/b"))
	w.Write("sites/photos/1/medium.jpg", string(testpic.JPEG(1, 40, 30)))
	w.Write("sites/photos/2/medium.jpeg", string(testpic.JPEG(2, 40, 30)))
	sites := httptest.NewServer(http.FileServer(http.Dir(w.Path("sites"))))
	w.T.Cleanup(sites.Close)

	server := hub.Start(hub.Options{})
	w.T.Cleanup(server.Close)
	w.Env = append(w.Env, server.Env(w.Path("hf"))...)
	names, err := fs.Glob(os.DirFS(w.Path("hub")), "*/*")
	w.Must(err)
	for _, name := range names {
		files := filesIn(w, w.Path("hub", name))
		server.Commit(name, "main", files)
		server.Commit(name, "refs/convert/parquet", files)
	}
	site := regexp.MustCompile(`https://[a-z0-9.-]+\.com\b`)
	return func(script string) string { return site.ReplaceAllString(script, sites.URL) }
}

func filesIn(w *e2e.World, folder string) map[string][]byte {
	files := map[string][]byte{}
	root := os.DirFS(folder)
	w.Must(fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = fs.ReadFile(root, name)
		}
		return err
	}))
	return files
}
