package fetch

import (
	"errors"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
)

// Many servers leave out their intermediate certificate, and browsers fetch it from
// the URL in the server's own. So do we.

const (
	// issuersKept is less than wire.Trust keeps, so that it has all that we think it has.
	issuersKept    = 256
	maxIssuerBytes = 64 << 10
	// maxIssuerWaits is how often a row waits for one.
	maxIssuerWaits = 3
)

// noteMissingIssuer defers a request whose chain lacks a certificate that may yet be had.
func (c *Client) noteMissingIssuer(e *entry, t *policy.Try, err error) {
	missing, ok := errors.AsType[*wire.MissingIssuerError](err)
	if !ok || t.Kind != policy.Broken {
		return
	}
	// Plain HTTP is the rule, and it keeps one chain from waiting for another.
	if u, err := weburl.Parse(missing.URL); err != nil || u.TLS || e.sideLimit == maxIssuerBytes {
		return
	}
	got := replyOf(t)
	if failure, _ := c.issuers.known(missing.URL); failure != nil || e.issuers == maxIssuerWaits {
		got.unconfirmed = failure != nil && row.Explain(failure.Cause).Retryable
		return
	}
	got.missingIssuer = missing.URL
	if !e.IsControl() { // a control cannot wait for a row, which may be waiting for it
		e.issuers++
		t.Kind = policy.Deferred
	}
}

// completeChain fetches a certificate, and then routes the row again if it waits.
func (c *Client) completeChain(e *entry, url string, waits bool) {
	u, _ := weburl.Parse(url) // it parsed before
	target := &policy.Target{URL: u, Local: waits && e.At.Local && u.NamesLoopback(), Anonymous: true}
	if waits {
		c.issuers.await(c, url, target, e.group, e)
	} else {
		c.issuers.await(c, url, target, e.group)
	}
}

func (s *settings) readIssuer(url string, body []byte, failure *Failure) (_ *Failure, passing bool) {
	if failure == nil && s.trust.AddIssuer(url, body) != nil {
		failure = &Failure{Cause: row.CauseBadResponse}
	}
	return failure, failure != nil && row.Explain(failure.Cause).Retryable
}
