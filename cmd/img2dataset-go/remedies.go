package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
	"github.com/img2dataset-go/img2dataset-go/internal/web/trust"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// remedies writes the retry commands that may bring back a dataset's failed rows.
type remedies struct {
	config prepare.Config
	// carried returns the flags of this run that a retry would not find saved.
	carried func(but string) []string
	note    string
}

func (c *call) remedies(config prepare.Config) remedies {
	carried := func(but string) []string {
		return c.givenFlags(func(f flag) bool {
			goesWithDNS := but == "dns" && f.name == "dns_servers"
			replaced := f.name == but || goesWithDNS
			return c.command.name == "retry" && !replaced && f.name != "s3_endpoint" && c.isOpenSetting(f)
		})
	}
	return remedies{config, carried, c.headerNote()}
}

// isOpenSetting reports whether a flag sets an option, and to nothing secret.
func (c *call) isOpenSetting(f flag) bool {
	return slices.ContainsFunc(option.Declared[prepare.Config](), func(o configOption) bool {
		hasSecretURL := o.URL && secret.Has(c.text(f.name))
		return o.Name == f.name && !o.Secret && !hasSecretURL
	})
}

// possible is false for the one format that keeps no rows to retry.
func (r remedies) possible() bool {
	return r.carried != nil && !shardfile.FormatOf(r.config.OutputFormat).StatsOnly
}

// valueFor returns what to give the flag of a cause's hint. It is false where only the
// user can know.
func (r remedies) valueFor(name string) (value string, known bool) {
	c := r.config
	switch name {
	case "allow_local_files", "ignore_ssl_certificate":
		return "", true
	case "dns":
		return "recursive", true
	case "allow_addresses":
		others := slices.DeleteFunc(slices.Clone(c.AllowAddresses), func(a string) bool { return a == "private" || a == "localhost" || a == trust.Auto })
		return strings.Join(append(others, "private"), ","), true
	case "timeout":
		return fmt.Sprintf("%.6g", 3*c.Timeout.Seconds()), true
	case "picture_timeout":
		return fmt.Sprintf("%.6g", 3*c.PictureTimeout.Seconds()), true
	case "max_bytes":
		return inMebibytes(max(4*c.MaxBytes, prepare.DefaultConfig().MaxBytes)), true
	case "max_memory":
		return inMebibytes(2 * c.MaxMemory), c.MaxMemory > 0
	case "host_rate":
		const gentleRate = 5
		if c.HostRate == 0 {
			return fmt.Sprint(gentleRate), true
		}
		return fmt.Sprintf("%.6g", c.HostRate/2), true
	}
	return "", false
}

func inMebibytes(bytes int64) string { return fmt.Sprintf("%dMiB", bytes>>20) }

// command returns the retry of causes that share a hint, or "" if there is none to give.
func (r remedies) command(flagHint string, causes ...string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(flagHint, "--"), " ")
	value, known := r.valueFor(name)
	if !known || !r.possible() {
		return ""
	}
	list := strings.Join(causes, ",")
	if read, _ := option.ParseLists([]string{list}, false); !slices.Equal(read, causes) {
		quoted, _ := json.Marshal(causes) // strings always encode
		list = string(quoted)
	}
	return datasetOf(r.config).Command("retry", slices.Concat(hint.Flag("causes", list), r.carried(name), hint.Flag(name, value))...)
}

// fill gives each cause its command.
func (r remedies) fill(causes []explained) {
	for i, c := range causes {
		causes[i].Command = r.command(c.Hint, c.Cause)
	}
}

// text has a line for the rows that may work as they are, and one for each flag that
// would help others. The causes come most frequent first.
func (r remedies) text(causes []explained) string {
	const mostCauses = 4 // img2dataset has one for each host
	var retryable, forbidden int64
	var hints []string
	named, rows := map[string][]string{}, map[string]int64{}
	for _, c := range causes {
		if c.Retryable && c.Cause != row.CausePutOff { // the last pass sees to those
			retryable += c.Rows
		}
		if c.Cause == row.Unconfirmed(row.HTTPCause(http.StatusForbidden)) {
			forbidden = c.Rows
		}
		if c.Hint == "" || len(named[c.Hint]) == mostCauses {
			continue
		}
		if named[c.Hint] == nil {
			hints = append(hints, c.Hint)
		}
		named[c.Hint] = append(named[c.Hint], c.Cause)
		rows[c.Hint] += c.Rows
	}
	var text strings.Builder
	if retryable > 0 && r.possible() {
		fmt.Fprintf(&text, "%s may work later%s: %s\n", counted(retryable, "row"), r.note, datasetOf(r.config).Command("retry", r.carried("")...))
	}
	if forbidden > 0 && r.possible() {
		fmt.Fprintln(&text, "A host that says 403 to every row may want to know the page that shows its pictures; add --header 'Referer: URL' to that.")
	}
	for _, flagHint := range hints {
		if command := r.command(flagHint, named[flagHint]...); command != "" {
			fmt.Fprintf(&text, "%s may work with %s%s: %s\n", counted(rows[flagHint], "row"), flagHint, r.note, command)
		} else if flagHint == "--header" && r.possible() {
			fmt.Fprintf(&text, "%s may work with a login; add its --header to: %s\n", counted(rows[flagHint], "row"),
				datasetOf(r.config).Command("retry", slices.Concat([]string{"--causes", "HTTP Error 401"}, r.carried(""))...))
		}
	}
	return text.String()
}
