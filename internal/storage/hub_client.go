package storage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
	"github.com/img2dataset-go/img2dataset-go/internal/system/textfile"
)

// A hubClient makes requests to the Hub, and to wherever that points.
type hubClient struct {
	*network
	endpoint *url.URL
	token    hubToken
	// expired says that the Hub has refused the token, and has then answered without it.
	expired atomic.Bool
	notify  func(message string)
	sleep   func(context.Context, time.Duration) error

	mu sync.Mutex
	// announced is the end of the last wait that the user was told of.
	announced time.Time
}

func newHubClient(notify func(string)) (*hubClient, error) {
	endpoint, err := url.Parse(strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"))
	if err != nil || endpoint.Host == "" || !isWebScheme(endpoint.Scheme) {
		return nil, errors.New("HF_ENDPOINT is no http:// or https:// URL; correct or unset it")
	}
	token, err := findHubToken()
	if err != nil {
		return nil, err
	}
	return &hubClient{network: newWeb().network, endpoint: endpoint, token: token, notify: notify, sleep: backoff.Sleep}, nil
}

func (c *hubClient) isHub(address *url.URL) bool {
	return address.Scheme == c.endpoint.Scheme && strings.EqualFold(address.Host, c.endpoint.Host)
}

// RoundTrip is the one place that adds the token. It judges each request by
// itself, so no redirect or link can take the token to another host.
func (c *hubClient) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.token.secret == "" || c.expired.Load() || !c.isHub(request.URL) {
		return c.network.RoundTrip(request)
	}
	signed := request.Clone(request.Context())
	signed.Header.Set("Authorization", "Bearer "+c.token.secret)
	response, err := c.network.RoundTrip(signed)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	// An expired token is refused even for public data.
	_ = response.Body.Close() // the head says it all
	response, err = c.network.RoundTrip(request)
	if err == nil && response.StatusCode < http.StatusBadRequest {
		c.expired.Store(true)
	}
	return response, err
}

// A resolving transport leaves the Range out where a file is resolved, as the Hub may
// sign an address for that range alone. The request to that address has it.
type resolving struct{ next http.RoundTripper }

func isResolve(address *url.URL) bool { return strings.Contains(address.Path, "/resolve/") }

func (r resolving) RoundTrip(request *http.Request) (*http.Response, error) {
	if isResolve(request.URL) {
		request = request.Clone(request.Context())
		request.Header.Del("Range")
	}
	return r.next.RoundTrip(request)
}

// get follows redirects and waits out rate limits. It returns only a success.
func (c *hubClient) get(ctx context.Context, transport http.RoundTripper, address string, part span) (*http.Response, error) {
	client := &http.Client{Transport: transport, CheckRedirect: checkRedirect}
	request, err := newGet(ctx, address, part)
	if err != nil {
		return nil, err
	}
	var waited time.Duration
	for {
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusPartialContent {
			return response, nil
		}
		_ = response.Body.Close() // the head says it all
		if response.StatusCode != http.StatusTooManyRequests {
			return nil, c.refusal(response)
		}
		wait := rateLimitWait(response.Header, waited)
		waited += wait
		if err := c.waitOut(ctx, wait, waited); err != nil {
			return nil, err
		}
	}
}

// getJSON reads one reply of the API, and returns the address of the next page or "".
func (c *hubClient) getJSON(ctx context.Context, address string, value any) (next string, err error) {
	err = c.retry(ctx, func() error {
		response, err := c.get(ctx, c, address, span{})
		if err != nil {
			return err
		}
		defer response.Body.Close() //nolint:errcheck // only read
		next = nextPage(response)
		err = json.NewDecoder(response.Body).Decode(value)
		if is[*json.SyntaxError](err) || is[*json.UnmarshalTypeError](err) {
			return c.unexpectedAnswer()
		}
		return err
	})
	return next, err
}

func (c *hubClient) unexpectedAnswer() error {
	return fmt.Errorf("%s does not answer as the Hub does; check HF_ENDPOINT and any proxy", c.endpoint.Host)
}

// nextPage takes only the query from the Link header, since a mirror's names the Hub itself.
func nextPage(response *http.Response) string {
	for link := range strings.SplitSeq(strings.Join(response.Header.Values("Link"), ","), "<") {
		target, parameters, _ := strings.Cut(link, ">")
		if !strings.Contains(strings.ReplaceAll(parameters, `"`, ""), "rel=next") {
			continue
		}
		if link, err := url.Parse(target); err == nil {
			next := *response.Request.URL
			next.RawQuery = link.RawQuery
			return next.String()
		}
	}
	return ""
}

// A hubToken is the user's login. Messages may show its origin, never its secret.
type hubToken struct{ secret, origin string }

// findHubToken looks where huggingface_hub does. To have none is no error.
func findHubToken() (hubToken, error) {
	if slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) {
		return hubToken{}, nil
	}
	for _, variable := range []string{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"} {
		if text := os.Getenv(variable); strings.TrimSpace(text) != "" {
			return newHubToken(text, variable)
		}
	}
	file := hubTokenFile()
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return hubToken{}, nil
	}
	if err != nil {
		return hubToken{}, fmt.Errorf("the Hub's token cannot be read (%w); mend that, or set HF_TOKEN", err)
	}
	return newHubToken(textfile.Decode(string(data)), file)
}

func newHubToken(text, origin string) (hubToken, error) {
	secret := strings.TrimSpace(text)
	if strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return hubToken{}, fmt.Errorf("%s holds more than a token; set HF_TOKEN to the token alone", origin)
	}
	return hubToken{secret, origin}, nil
}

func hubTokenFile() string {
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache") // on macOS too
	folder := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cache, "huggingface"))
	file := os.ExpandEnv(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(folder, "token")))
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		home, _ := os.UserHomeDir() // without a home there is no token in it
		return filepath.Join(home, rest)
	}
	return file
}
