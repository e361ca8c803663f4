package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var errNoRevision = errors.New("the dataset has no such revision; name a branch, a tag or a commit after the @, with %2F for a slash")

// errNoEntry is the only refusal that matches fs.ErrNotExist: a dataset that
// seems missing may only be hidden.
var errNoEntry = fmt.Errorf("%w in that dataset", fs.ErrNotExist)

// A cdnError is the refusal of a signed address, as when that has expired.
type cdnError struct {
	host   string
	status int
}

func (e cdnError) Error() string {
	return fmt.Sprintf("%s, where the Hub keeps the file, answered %d %s; check that no proxy bars that host, then run the same command again",
		e.host, e.status, http.StatusText(e.status))
}

// refusal explains a reply that is no success.
func (c *hubClient) refusal(response *http.Response) error {
	status, code := response.StatusCode, response.Header.Get("X-Error-Code")
	switch {
	case code == "GatedRepo":
		return c.gated()
	case code == "RevisionNotFound":
		return errNoRevision
	case code == "EntryNotFound":
		return errNoEntry
	case code == "RepoNotFound":
		return c.hidden()
	case isTransientStatus(status):
		return statusError{code: status}
	case !c.isHub(response.Request.URL):
		return cdnError{response.Request.URL.Host, status}
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return c.hidden()
	}
	return fmt.Errorf("%s answered %d %s; check the address, and HF_ENDPOINT if it is set", c.endpoint.Host, status, http.StatusText(status))
}

func (c *hubClient) gated() error {
	if c.token.secret == "" {
		return errors.New("the dataset is gated, and no token was found; accept its terms on its page on the Hub, then set HF_TOKEN to a token of that account, or run hf auth login")
	}
	return fmt.Errorf("the dataset is gated, and the token in %s has no access or has expired; accept its terms on its page on the Hub and wait for approval, or set HF_TOKEN to a token that may read gated datasets",
		c.token.origin)
}

func (c *hubClient) hidden() error {
	if c.token.secret == "" {
		return errors.New("the dataset does not exist, or is private or gated; check its name, or set HF_TOKEN to a token that may read it")
	}
	return fmt.Errorf("the dataset does not exist, or the token in %s may not read it or has expired; check its name, or set HF_TOKEN to a token that may read it", c.token.origin)
}

// hubMaxWait is how long one request waits for its turn: a dozen of the
// Hub's windows of five minutes.
const hubMaxWait = time.Hour

var spentQuota = regexp.MustCompile(`\br=0\s*;\s*t=(\d{1,9})`)

// rateLimitWait reads from a 429 how long to wait. Where it does not say, the
// wait grows with the time waited so far.
func rateLimitWait(header http.Header, waited time.Duration) time.Duration {
	if match := spentQuota.FindStringSubmatch(strings.Join(header.Values("RateLimit"), ",")); match != nil {
		seconds, _ := strconv.Atoi(match[1]) // it is a few digits
		return time.Duration(seconds+1) * time.Second
	}
	if seconds, err := strconv.ParseUint(header.Get("Retry-After"), 10, 31); err == nil {
		return max(time.Duration(seconds)*time.Second, time.Second)
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(time.Until(date), time.Second)
	}
	return min(max(waited, time.Second), time.Minute)
}

// waitOut sleeps, and tells the user once for all the requests that wait
// together. total is this request's waits, with this one.
func (c *hubClient) waitOut(ctx context.Context, wait, total time.Duration) error {
	advice := ""
	if c.token.secret == "" {
		advice = "; with a token in HF_TOKEN it allows more"
	}
	if total > hubMaxWait {
		return fmt.Errorf("the Hub's rate limit lasts over an hour; run the same command again later%s", advice)
	}
	now := time.Now()
	c.mu.Lock()
	news := now.After(c.announced)
	if news {
		c.announced = now.Add(wait)
	}
	c.mu.Unlock()
	if news {
		c.notify(fmt.Sprintf("waiting %v for the Hub's rate limit%s", wait.Round(time.Second), advice))
	}
	return c.sleep(ctx, wait)
}
