package trust

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
)

// Auto is the value of --allow_addresses that stands for localhost in a list that is all
// loopback, and else for nothing.
const Auto = "auto"

// WithLoopback returns the values of --allow_addresses as they hold for a list that is all loopback.
func WithLoopback(allow []string) []string {
	allow = slices.Clone(allow)
	if at := slices.Index(allow, Auto); at >= 0 {
		allow[at] = "localhost"
	}
	return allow
}

// ErrWhichHosts means that a credential needs --header_hosts.
var ErrWhichHosts = errors.New("name the hosts that may have it with --header_hosts")

// A Survey looks at the hosts of a job's URLs, for as long as that can change what the job may do.
type Survey struct {
	credential    string // the name of one that has no hosts yet
	seeksLoopback bool

	urls          int64
	first, second string // the hosts, with any unusual port
	outside       bool   // one is not loopback
}

// NewSurvey takes the values of --header, --header_hosts and --allow_addresses.
func NewSurvey(headers, headerHosts, allow []string) *Survey {
	s := &Survey{seeksLoopback: slices.Contains(allow, Auto)}
	names := HeaderNames(headers)
	at := slices.IndexFunc(names, IsCredential)
	if at >= 0 && len(headerHosts) == 0 {
		s.credential = names[at]
	}
	return s
}

// See takes the URL of a row.
func (s *Survey) See(text string) {
	u, err := weburl.Parse(text)
	if err != nil {
		return
	}
	s.urls++
	s.outside = s.outside || !u.NamesLoopback()
	switch host := u.Authority(); {
	case s.first == "":
		s.first = strings.Clone(host)
	case host != s.first && s.second == "":
		s.second = strings.Clone(host)
	}
}

// SeeRecords takes the URLs of a shard, and its fallback URLs.
func (s *Survey) SeeRecords(records iter.Seq2[arrow.Record, error]) error {
	for record, err := range records {
		if err != nil || !s.IsOpen() {
			return err
		}
		schema := record.Schema()
		for _, at := range slices.Concat(schema.FieldIndices(row.URLColumn), schema.FieldIndices(row.FallbackURLColumn)) {
			for i := range int(record.NumRows()) {
				s.See(record.Column(at).ValueStr(i))
			}
		}
	}
	return nil
}

// URLs counts those seen that have a host.
func (s *Survey) URLs() int64 { return s.urls }

// SeeksOneHost reports whether a credential waits for the hosts to be known.
func (s *Survey) SeeksOneHost() bool { return s.credential != "" }

// IsOpen reports whether more URLs could change the result.
func (s *Survey) IsOpen() bool {
	if s.SeeksOneHost() {
		return s.second == ""
	}
	return s.seeksLoopback && !s.outside
}

// Purpose says why the survey is open, and how to do without it.
func (s *Survey) Purpose() string {
	if s.SeeksOneHost() {
		return fmt.Sprintf("to see that %s goes to one host only; --header_hosts spares that", s.credential)
	}
	return "to see that all of it is loopback; --allow_addresses localhost spares that"
}

// AllLoopback reports whether the URLs so far earn what Auto offers.
func (s *Survey) AllLoopback() bool { return s.seeksLoopback && s.urls > 0 && !s.outside }

// OneHost returns what to add to --header_hosts. unseen is the reason, if not every URL could be seen.
func (s *Survey) OneHost(unseen error) ([]string, error) {
	switch {
	case !s.SeeksOneHost():
		return nil, nil
	case s.second != "":
		return nil, fmt.Errorf("the header %s may be a credential, and the rows name several hosts, such as %s and %s; %w", s.credential, s.first, s.second, ErrWhichHosts)
	case unseen != nil:
		return nil, fmt.Errorf("the header %s may be a credential, and not all the rows' hosts can be known, as %w; %w", s.credential, unseen, ErrWhichHosts)
	case s.first == "":
		return nil, nil
	}
	return []string{s.first}, nil
}
