//go:build linux

package main

import (
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
)

// The targets.
const (
	fewRequests = "; 1.1 requests a row"
	fewRefusals = "; under 0.2 refusals a row"

	asIfLive  = "a third longer than if all were live" + fewRequests
	askedOnce = "100%; 1 request a row"
	nearlyAll = "99.5%" + fewRefusals
	allByDNS  = "99.9%" + fewRefusals
)

// webCases has most cases twice. The one that ends in -b has other figures, so
// that no constant of the fetcher can be fitted to the first.
func webCases() []webCase { return slices.Concat(freeCases(), limitCases()) }

// freeCases have no limit anywhere, so nothing should slow down.
func freeCases() []webCase {
	return []webCase{
		{
			name:   "tenth-403",
			target: asIfLive,
			twin:   true,
			rows:   10_000,
			delay:  150 * time.Millisecond,
			dead:   []deadRows{{rows: 1000, query: "status=403"}},
		},
		{
			name:   "tenth-403-b",
			target: asIfLive,
			twin:   true,
			rows:   6000,
			https:  true,
			delay:  250 * time.Millisecond,
			dead: []deadRows{
				{rows: 1000, query: "status=403"},
				{rows: 300, query: "status=404"},
			},
		},
		{
			name:   "flaky-403",
			target: asIfLive,
			twin:   true,
			rows:   10_000,
			delay:  150 * time.Millisecond,
			flaky:  1,
			dead:   []deadRows{{rows: 3000, query: "status=403"}},
		},
		{
			name:   "flaky-403-b",
			target: asIfLive,
			twin:   true,
			rows:   8000,
			delay:  180 * time.Millisecond,
			flaky:  3,
			dead:   []deadRows{{rows: 4400, query: "status=403"}},
		},
		{
			name:   "once",
			target: asIfLive,
			twin:   true,
			rows:   3000,
			query:  "once=1",
			dead:   []deadRows{{rows: 900, query: "status=403"}},
		},
		{
			name:   "once-b",
			target: asIfLive,
			twin:   true,
			rows:   5000,
			https:  true,
			delay:  220 * time.Millisecond,
			query:  "once=1",
			dead: []deadRows{
				{rows: 600, query: "status=403"},
				{rows: 400, query: "status=410"},
			},
		},
		{
			name:   "slow",
			target: "70 s" + fewRequests,
			rows:   1000,
			delay:  6 * time.Second,
			steady: true,
		},
		{
			name:   "slow-b",
			target: "70 s" + fewRequests,
			rows:   700,
			https:  true,
			delay:  8 * time.Second,
			steady: true,
		},
		{
			name:   "hang",
			target: "70 s" + fewRequests,
			rows:   2000,
			delay:  3 * time.Second,
			steady: true,
			dead:   []deadRows{{rows: 40, query: "fault=hang"}},
		},
		{
			name:   "hang-b",
			target: "70 s" + fewRequests,
			rows:   3000,
			delay:  2 * time.Second,
			steady: true,
			dead:   []deadRows{{rows: 150, query: "fault=hang"}},
		},
		{
			name:   "host-403",
			target: "10 s" + fewRequests,
			twin:   true,
			rows:   4000,
			hosts:  200,
			delay:  500 * time.Millisecond,
			dead:   []deadRows{{rows: 38, host: "closed.test", query: "status=403"}},
		},
		{
			name:   "host-403-b",
			target: "4 s more than if all were live" + fewRequests,
			twin:   true,
			rows:   5000,
			hosts:  50,
			delay:  300 * time.Millisecond,
			dead: []deadRows{
				{rows: 250, host: "closed.test", query: "status=403"},
				{rows: 9, host: "shut.test", query: "status=403"},
			},
		},
		{
			name:   "large",
			target: askedOnce,
			rows:   120,
			bytes:  10_000_000,
			query:  "speed=1000000",
			flags:  "--retries 0",
		},
		{
			name:   "large-hosts",
			target: askedOnce,
			rows:   120,
			hosts:  120,
			bytes:  10_000_000,
			query:  "speed=1000000",
			flags:  "--retries 0",
		},
	}
}

// limitCases have a limit that does not say so. Where that is a rate, a client
// that knew it would need 30 to 50 s, with one ban.
func limitCases() []webCase {
	return []webCase{
		{
			name:    "captcha",
			target:  nearlyAll,
			rows:    1500,
			query:   "rate=40&burst=10",
			captcha: "site0.test",
		},
		{
			name:    "captcha-b",
			target:  nearlyAll,
			rows:    3500,
			https:   true,
			delay:   40 * time.Millisecond,
			query:   "rate=90&burst=15",
			captcha: "captcha.test",
			dead:    []deadRows{{rows: 350, query: "status=404"}},
		},
		{
			name:   "empty-202",
			target: nearlyAll,
			rows:   1500,
			query:  "rate=40&refuse=202",
		},
		{
			name:   "empty-202-b",
			target: nearlyAll,
			rows:   700,
			delay:  300 * time.Millisecond,
			query:  "rate=17&window=3s&refuse=202",
		},
		{
			name:   "limit-404",
			target: nearlyAll,
			rows:   1500,
			delay:  50 * time.Millisecond,
			query:  "rate=40&burst=10&refuse=404",
		},
		{
			name:   "limit-404-b",
			target: nearlyAll,
			rows:   4500,
			delay:  60 * time.Millisecond,
			query:  "rate=120&window=1s&refuse=404",
			dead:   []deadRows{{rows: 900, query: "status=404"}},
		},
		{
			name:   "cache-ban",
			target: nearlyAll,
			rows:   1000,
			query:  "cache=1&rate=40&burst=150&ban=25s&refuse=403",
		},
		{
			name:   "cache-ban-b",
			target: nearlyAll,
			rows:   2500,
			https:  true,
			delay:  50 * time.Millisecond,
			query:  "cache=1&rate=75&window=4s&ban=11s&refuse=403",
			dead:   []deadRows{{rows: 125, query: "status=403"}},
		},
		{
			name:   "stale",
			target: nearlyAll,
			rows:   5000,
			pool:   3,
			query:  "refuse=404",
		},
		{
			name:   "stale-hosts",
			target: nearlyAll,
			rows:   5000,
			hosts:  30,
			pool:   3,
			query:  "refuse=404",
		},
		{
			name:   "stale-b",
			target: nearlyAll,
			rows:   4000,
			hosts:  5,
			pool:   2,
			https:  true,
			delay:  200 * time.Millisecond,
			query:  "refuse=403",
			dead:   []deadRows{{rows: 400, query: "status=404"}},
		},
		{
			name:   "dns",
			target: allByDNS,
			rows:   9000,
			hosts:  9000,
			web:    standin.Options{DNSLimit: standin.Limit{Rate: 250}},
		},
		{
			name:   "dns-b",
			target: allByDNS,
			rows:   7000,
			hosts:  3500,
			delay:  200 * time.Millisecond,
			dead: []deadRows{
				{rows: 500, prefix: "dead"},
				{rows: 150, prefix: "servfail"},
			},
			web: standin.Options{DNSLimit: standin.Limit{Rate: 110, Burst: 20}},
		},
		{
			name:   "nat",
			target: nearlyAll,
			rows:   2400,
			hosts:  2400,
			web:    standin.Options{ConnLimit: standin.Limit{Rate: 60}},
		},
		{
			name:   "nat-b",
			target: nearlyAll,
			rows:   5500,
			hosts:  5500,
			https:  true,
			delay:  200 * time.Millisecond,
			dead: []deadRows{
				{rows: 550, query: "status=404"},
				{rows: 110, query: "fault=reset"},
			},
			web: standin.Options{ConnLimit: standin.Limit{Rate: 140, Window: 2 * time.Second}},
		},
	}
}
