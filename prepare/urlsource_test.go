package prepare

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/web/trust"
)

const catalogue = `{"images":[{"big":"@1","small":"@s1","alt":"a"},{"big":null,"small":"@s2","alt":"b"}]}
{"images":[{"big":null,"small":"@s3","alt":"c"}]}
{"images":[]}
`

func TestSeveralColumnsAndFallbacks(t *testing.T) {
	const pairs = "left,right,text\n@1,@2,a\n,@3,b\n , ,c\n@4,,d\n"
	for _, tc := range []struct {
		name, text, flags, rows string
		bare                    int64
	}{
		{"pairs.csv", pairs, "url_col=left,right caption_col=text", "0|0|a|@1;;0|1|a|@2;;1|1|b|@3;;3|0|d|@4", 1},
		{"python.csv", pairs, `url_col=["right","left"] save_additional_columns=*`, "a|0|0|@2;;a|0|1|@1;;b|1|0|@3;;d|3|1|@4", 1},
		{"one-of-a-list.csv", "left,right\n@1,@2\n", `url_col=["right"]`, "@2", 0},
		{"only-those.csv", "left,right\n@1,@2\n", "url_col=left,right", "0|0|@1;;0|1|@2", 0},
		{"where.csv", pairs, "url_col=left,right where=left=='@1'", "0|0|@1;;0|1|@2", 1},
		{"comma.csv", "a,b,\"a,b\"\n@1,@2,@3\n", "url_col=a,b", "@3", 0},
		{"comma.tsv", "a,b\ttext\n@1\tx\n", "url_col=a,b", "@1", 0},
		{"comma.jsonl", `{"url, large":"@1"}` + "\n" + `{"url, large":"@2"}`, "url_col=url,_large", "@1;;@2", 0},
		{"structs.jsonl", `{"a":{"u":"@1"},"b":{"u":"@2"}}` + "\n" + `{"a":null,"b":{"u":"@3"}}`, "url_col=a.u,b.u", "0|0|@1;;0|1|@2;;1|1|@3", 0},
		{"gallery.jsonl", `{"main":"@1","more":[{"u":"@2","alt":"x"},{"u":"@3","alt":"y"}]}` + "\n" + `{"main":"","more":[{"u":"@4"}]}`,
			"url_col=main,more.u caption_col=more.alt", "0|0|(null)|@1;;0|1|x|@2;;0|2|y|@3;;1|1|(null)|@4", 0},
		{"gallery.csv", "main,more\n@1,@2|@3\n", "url_col=main,more", "0|0|@1;;0|1|@2;;0|2|@3", 0},
		{"no-fallback.jsonl", catalogue, "url_col=images.big", "0|0|@1", 2},
		{"same-list.jsonl", catalogue, "url_col=images.big fallback_url_col=images.small caption_col=images.alt",
			"0|0|a|@1|@s1;;0|1|b|(null)|@s2;;1|0|c|(null)|@s3", 1},
		{"parallel.jsonl", `{"big":["@1"],"small":["@s1","@s2"]}` + "\n" + `{"big":["@3","@4"],"small":["@s3"]}`, "url_col=big fallback_url_col=small",
			"0|0|@1|@s1;;0|1|(null)|@s2;;1|0|@3|@s3;;1|1|@4|(null)", 0},
		{"first-of-a-list.jsonl", `{"url":"@1","more":["@2","@3"]}` + "\n" + `{"url":"@4"}`, "fallback_url_col=more", "@1|@2;;@4|(null)", 0},
		{"plain.csv", "url,small,fallback_url\n,@s1,x\n", "fallback_url_col=small save_additional_columns=*", "x||@s1", 0},
		{"each.csv", "l,r,l2,r2\n@1,,@s1,@s2\n", "url_col=l,r fallback_url_col=l2,r2", "0|0|@1|@s1;;0|1||@s2", 0},
		{"template.csv", "id,small\n1,@s1\n", "url_template=@{id} fallback_url_col=small", "@1|@s1", 0},
		{"removed.csv", "url,small,status,error_message\n@1,@s1,failed_to_download,removed by key\n@2,@s2,success,\n",
			"fallback_url_col=small", "(null)|(null);;@2|@s2", 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			flags := strings.Fields(links(tc.flags))
			flags[0] = strings.Replace(flags[0], ",_", ", ", 1)
			o := prepared(t, configFor(t, writeFile(t, filepath.Join(t.TempDir(), tc.name), links(tc.text)), flags...))
			wantEqual(t, o.rows(t), strings.Split(links(tc.rows), ";;"))
			var bare int64
			for _, dropped := range o.plan.Manifest().Dropped {
				if dropped.Step == manifest.NoURLStep {
					bare = dropped.Rows
				}
			}
			if bare != tc.bare {
				t.Errorf("%d rows are counted as having no URL, want %d", bare, tc.bare)
			}
		})
	}
}

func TestWrongColumnsOfURLsAreNamed(t *testing.T) {
	pairs := writeFile(t, t.TempDir()+"/pairs.csv", links("left,right,served_by\n@1,@2,x\n"))
	products := writeFile(t, t.TempDir()+"/products.jsonl", links(catalogue))
	for _, tc := range []struct{ list, flags, want string }{
		{pairs, "url_col=left,rigt", `no column "rigt"`},
		{pairs, "url_col=lft,right", `no column "lft"`},
		{pairs, "url_col=left fallback_url_col=rigt", "--fallback_url_col right"},
		{pairs, "url_col=left,right fallback_url_col=right", "2 and not 1"},
		{pairs, "url_col=left fallback_url_col=right save_additional_columns=served_by", "list_served_by"},
		{products, "url_col=images.big fallback_url_col=images.tiny", `--fallback_url_col: there is no field "tiny"`},
	} {
		_, err := OpenList(t.Context(), configFor(t, tc.list, strings.Fields(tc.flags)...), OpenOptions{})
		wantError(t, err, tc.want)
	}
}

func TestFallbacksCountAmongAListsHosts(t *testing.T) {
	list := writeFile(t, t.TempDir()+"/list.csv", "url,small\nhttp://127.0.0.1/1,http://h.test/1\nhttp://127.0.0.1/2,\n")
	if prepared(t, configFor(t, list, "fallback_url_col=small")).plan.Manifest().Loopback {
		t.Error("a list with a fallback elsewhere may reach loopback")
	}
	_, err := OpenList(t.Context(), configFor(t, list, "fallback_url_col=small", "header=Authorization: hush"), OpenOptions{})
	if !errors.Is(err, trust.ErrWhichHosts) {
		t.Errorf("a credential for two hosts gave %v", err)
	}
}
