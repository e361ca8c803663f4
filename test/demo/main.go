// Command demo downloads a few thousand captioned pictures from the stand-in
// web, on loopback. scripts/demo builds and runs it.
package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

const rows, pictures, hosts = 3000, 200, 300

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: demo PROGRAM FOLDER")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(program, folder string) error {
	served := map[string][]byte{}
	for i := range pictures {
		served[fmt.Sprintf("%d.jpg", i)] = testpic.JPEG(uint64(i), 320+i*7%200, 240+i*13%200)
	}
	web, err := standin.Start(standin.Options{Picture: func(name string) []byte { return served[name] }})
	if err != nil {
		return err
	}
	defer web.Close()

	list, roots := filepath.Join(folder, "list.csv"), filepath.Join(folder, "ca.pem")
	dataset, report := filepath.Join(folder, "images"), filepath.Join(folder, "report.html")
	if err := errors.Join(os.MkdirAll(folder, 0o777), writeList(web, list), os.WriteFile(roots, web.CAPEM(), 0o666)); err != nil {
		return err
	}
	for _, args := range [][]string{{
		"download", "--url_list", list, "--caption_col", "caption", "--output_folder", dataset,
		"--number_sample_per_shard", "1000", "--incremental_mode", "overwrite",
		// Only the stand-in web needs these two.
		"--dns_servers", web.DNSAddr(), "--allow_addresses", "127.0.0.0/8",
	}, {"verify", dataset}, {"report", dataset, "--output", report}} {
		fmt.Printf("\n$ %s %s\n", program, strings.Join(args, " "))
		cmd := exec.Command(program, args...)
		cmd.Env = append(os.Environ(), "SSL_CERT_FILE="+roots, "NO_PROXY=*", "no_proxy=*")
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return err
		}
	}
	tars, err := filepath.Glob(filepath.Join(dataset, "*.tar"))
	fmt.Printf("\nThe images are in %s, each with its Parquet metadata beside it.\nOpen %s to see them.\n", strings.Join(tars, ", "), report)
	return err
}

func writeList(web *standin.Web, path string) error {
	records := [][]string{{"url", "caption"}}
	for row := range rows {
		scheme, host, query := []string{"https", "https", "http"}[row%3], fmt.Sprintf("site%d.test", row%hosts), ""
		switch row % 100 {
		case 7, 31, 53, 89:
			query = "?status=404"
		case 13, 67:
			host = "dead" + host
		case 41:
			query = "?fault=html"
		case 97:
			query = "?header=X-Robots-Tag:noai"
		}
		records = append(records, []string{
			web.URL(scheme, host, fmt.Sprintf("/pic/%d.jpg%s", row%pictures, query)),
			fmt.Sprintf("Made-up picture %d, from %s", row%pictures, host),
		})
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(csv.NewWriter(file).WriteAll(records), file.Close())
}
