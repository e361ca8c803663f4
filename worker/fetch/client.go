package fetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/guard"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/optout"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/weburl"
)

// Response is a downloaded body.
type Response struct {
	Body        []byte
	FinalURL    string
	Status      int
	ContentType string
	slot        chan struct{}
}

// Release gives the body's memory back.
func (r *Response) Release() {
	if r.slot != nil {
		<-r.slot
		r.slot = nil
	}
}

// Client fetches rows.
type Client struct {
	opts            Options
	guard           *guard.Guard
	http            *http.Client
	slots           chan struct{}
	ctx             context.Context
	cancel          context.CancelFunc
	running         sync.WaitGroup
	bytes, requests atomic.Int64
}

// New checks the options. It sends nothing.
func New(opts Options) (*Client, error) {
	g, err := guard.New(opts.AllowAddresses)
	if err != nil {
		return nil, fmt.Errorf("--allow_addresses: %w", err)
	}
	opts.MaxBytes = cmp.Or(opts.MaxBytes, 64<<20)
	c := &Client{opts: opts, guard: g, slots: make(chan struct{}, cmp.Or(opts.MaxInFlight, 128))}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.http = &http.Client{Timeout: cmp.Or(opts.Timeout, 10*time.Second), Transport: &http.Transport{
		DialContext: c.dial, MaxIdleConnsPerHost: 128, MaxIdleConns: 128,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: opts.IgnoreCertificate},
	}}
	return c, nil
}

func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	u, err := weburl.Parse("http://" + address)
	if err != nil {
		return nil, err
	}
	addrs := []netip.Addr{u.Addr}
	if !u.Addr.IsValid() {
		if addrs, err = c.opts.Resolver.LookupHost(ctx, u.Host); err != nil {
			return nil, &Failure{Cause: causeNoHost}
		}
	}
	if !c.guard.Allows(addrs[0], u.NamesLoopback()) {
		return nil, &Failure{Cause: causeGuard}
	}
	return new(net.Dialer).DialContext(ctx, network, netip.AddrPortFrom(addrs[0], u.Port).String())
}

// Submit queues one row. If it returns nil, done is called exactly once.
func (c *Client) Submit(ctx context.Context, url string, done func(*Response, error)) error {
	select {
	case c.slots <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	c.running.Go(func() {
		response, err := c.get(url)
		if err != nil {
			<-c.slots
			err = cmp.Or(c.ctx.Err(), err)
		}
		done(response, err)
	})
	return nil
}

func (c *Client) get(url string) (*Response, error) {
	u, err := weburl.Parse(url)
	if err != nil {
		return nil, &Failure{Cause: causeInvalidURL}
	}
	request, err := http.NewRequestWithContext(c.ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, &Failure{Cause: causeInvalidURL}
	}
	c.requests.Add(1)
	response, err := c.http.Do(request)
	if failure, ok := errors.AsType[*Failure](err); ok {
		return nil, failure
	} else if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return nil, &Failure{Cause: causeTimeout}
	} else if err != nil {
		return nil, &Failure{Cause: causeReset}
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return nil, &Failure{Cause: httpCause(response.StatusCode), Status: response.StatusCode}
	}
	tags := optout.Tags{Agents: []string{"img2dataset", strings.ToLower(c.opts.UserAgentToken)}, Directives: c.opts.DisallowedDirectives}
	if slices.ContainsFunc(response.Header["X-Robots-Tag"], tags.Disallow) {
		return nil, &Failure{Cause: causeOptOut}
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, c.opts.MaxBytes+1))
	if err != nil {
		return nil, &Failure{Cause: causeCut}
	}
	if int64(len(body)) > c.opts.MaxBytes {
		return nil, &Failure{Cause: causeTooLarge}
	}
	c.bytes.Add(int64(len(body)))
	return &Response{body, response.Request.URL.String(), response.StatusCode, response.Header.Get("Content-Type"), c.slots}, nil
}

// Drain says that no more rows are coming for now.
func (c *Client) Drain() {}

// Stats returns a snapshot of the work.
func (c *Client) Stats() Stats {
	return Stats{Bytes: c.bytes.Load(), Requests: c.requests.Load(), InFlight: len(c.slots), Limit: cap(c.slots)}
}

// Close aborts all work.
func (c *Client) Close() {
	c.cancel()
	c.running.Wait()
	c.http.CloseIdleConnections()
}
