package loaders

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
)

func TestTheCommandTellsNoSecret(t *testing.T) {
	c := config.Default()
	c.URLList = []string{
		"https://me:SECRET@lists.test/a.csv?X-Amz-Signature=SECRET#SECRET", "HTTP://SECRET@lists.test/b.csv;id=SECRET", "https://me:SE/CRET@lists.test/c.csv?a=b 'SECRET",
		"/home/SECRET/d.csv", "/home/SECRET/meta/*/*.parquet", "hf://datasets/org/set@v1/data", "s3://key:SECRET@bucket/e?.csv", "-",
	}
	c.Header, c.Contact, c.S3Endpoint = []string{"Authorization: SECRET"}, "SECRET", "https://SECRET.test"
	c.OutputFolder, c.SlurmSetup = "/SECRET", []string{"export TOKEN=SECRET"}
	c.URLTemplate = "https://me:SECRET@host.test/{id}.jpg?token=SECRET"
	c.Join, c.JoinOn = "https://lists.test:8443/t.csv?sig=SECRET&mail=a@SECRET", "id"
	c.Where = "url != 'http://host.test/1?key=SECRET' and n > 2"
	c.ImageSize = 64
	want := `img2dataset-go download --url_list=https://lists.test/a.csv --url_list=HTTP://lists.test/b.csv --url_list=https://... ` +
		`--url_list=d.csv --url_list='meta/*/*.parquet' --url_list=hf://datasets/org/set@v1/data --url_list='s3://bucket/e?.csv' --url_list=- ` +
		`--url_template='https://REDACTED@host.test/{id}.jpg?token=REDACTED' --join=https://lists.test:8443/t.csv --join_on=id ` +
		`--where='url != '\''http://host.test/1'\'' and n > 2' --image_size=64 --incremental_mode=extend`
	if got := strings.ReplaceAll(command(manifest.Manifest{Options: c, FirstShard: 3}), " \\\n  ", " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTextStaysTextInTheShell(t *testing.T) {
	for _, text := range []string{"a b", "it's", "$(false) `false` \\", "\n```\n# title\n", "\"\t'\\n\"", "é\xff"} {
		word := shellWord(text)
		got, err := exec.Command("bash", "-c", "LC_ALL=C.UTF-8\nprintf %s "+word).Output()
		if string(got) != text || err != nil || strings.Contains(word, "\n") {
			t.Errorf("%q became %s, which bash reads as %q (%v)", text, word, got, err)
		}
	}
}
