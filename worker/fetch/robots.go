package fetch

import (
	"net/http"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/optout"
)

const robotsKept = 16 << 10

type robotsFile struct {
	rules optout.Robots
	cause string // why every row fails, if the file could not be had
}

func (f robotsFile) bars(target *policy.Target) string {
	if f.cause == "" && !f.rules.Allows(target.URL.Target) {
		return row.CauseRobots
	}
	return f.cause
}

// obeysRobots is also true of Wikimedia's hosts, whose robot policy asks for it.
func (s *settings) obeysRobots(target *policy.Target) bool {
	if s.RespectRobotsTxt {
		return true
	}
	return !s.IgnoreWikimediaLimits && policy.IsWikimedia(target.URL.Host)
}

func robotsOf(target *policy.Target) *policy.Target {
	robots := *target
	robots.URL.Target = "/robots.txt"
	return &robots
}

func (s *settings) readRobots(_ weburl.Origin, body []byte, failure *Failure) (file robotsFile, passing bool) {
	switch {
	case failure == nil:
		return robotsFile{rules: optout.ParseRobots(string(body), s.tags.Agents)}, false
	case failure.Status/100 == 3, failure.Status/100 == 4 && failure.Status != http.StatusTooManyRequests:
		return robotsFile{}, false // there is no such file, which allows everything
	case failure.Status == 0: // the row itself would have failed in the same way
		return robotsFile{cause: failure.Cause}, true
	}
	return robotsFile{cause: row.CauseRobotsDown}, true
}

// WikimediaRate is the most requests a second that a job sends to Wikimedia's hosts.
const WikimediaRate = policy.WikimediaRate

// IsWikimedia reports whether a host is one of the Wikimedia Foundation's.
func IsWikimedia(host string) bool { return policy.IsWikimedia(host) }
