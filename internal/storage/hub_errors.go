package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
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
	case statusMayPass(status):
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
