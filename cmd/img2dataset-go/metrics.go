package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// serveMetrics serves the latest reading in Prometheus's text format.
func serveMetrics(address string, latest func() reading) (io.Closer, error) {
	if !strings.Contains(address, ":") {
		address = "127.0.0.1:" + address
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics_addr: %w; give a free address, such as 127.0.0.1:9100", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		writeMetrics(w, latest())
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends when closed
	return server, nil
}

func writeMetrics(w io.Writer, r reading) {
	family := func(name, kind, help string) string {
		name = "img2dataset_" + name
		fmt.Fprintf(w, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n", name, help, kind)
		return name
	}
	fmt.Fprintln(w, family("fetched_rows_total", "counter", "Rows finished by this run."), r.NewRows)
	fmt.Fprintln(w, family("images_total", "counter", "Images saved by this run."), r.NewSuccesses)
	fmt.Fprintln(w, family("downloaded_bytes_total", "counter", "Bytes downloaded by this run."), r.Bytes)
	fmt.Fprintln(w, family("rows_done", "gauge", "Rows finished, in earlier runs too."), r.Rows)
	fmt.Fprintln(w, family("rows_succeeded", "gauge", "Rows that gave an image, in earlier runs too."), r.Successes)
	fmt.Fprintln(w, family("rows_expected", "gauge", "Rows to finish in all; it may be an estimate."), r.Total)
	fmt.Fprintln(w, family("shards_done", "gauge", "Shards that have a stats file."), r.Shards)
	fmt.Fprintln(w, family("workers", "gauge", "Workers running."), r.Workers)

	label := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	name := family("waiting", "gauge", "1 for what limits the speed now.")
	if r.WaitingFor != "" {
		fmt.Fprintf(w, "%s{for=\"%s\"} 1\n", name, label(r.WaitingFor))
	}
	name = family("rows_failed", "gauge", "Failed rows of the done shards, by cause.")
	for _, c := range explainAll(r.Causes) {
		fmt.Fprintf(w, "%s{cause=\"%s\",kind=\"%s\"} %d\n", name, label(c.Cause), c.Kind, c.Rows)
	}
}
