package standin

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"time"
)

// The statuses that net/http can send as a final one.
const (
	minStatus = 200
	maxStatus = 999
)

// wish is what a URL's query asks of the server.
type wish struct {
	url.Values
	limit                    Limit
	stale, refusal           int
	delay                    time.Duration
	failFirst, flaky, status int
	speed                    int
}

func parseWish(query url.Values) (w wish, err error) {
	w.Values = query
	for name, field := range map[string]*int{
		"stale":      &w.stale,
		"rate":       &w.limit.Rate,
		"burst":      &w.limit.Burst,
		"refuse":     &w.refusal,
		"fail_first": &w.failFirst,
		"flaky":      &w.flaky,
		"status":     &w.status,
		"speed":      &w.speed,
	} {
		*field, err = strconv.Atoi(cmp.Or(query.Get(name), "0"))
		if err != nil {
			return w, fmt.Errorf("%s: %w", name, err)
		}
	}
	for name, field := range map[string]*time.Duration{
		"window": &w.limit.Window,
		"ban":    &w.limit.Ban,
		"delay":  &w.delay,
	} {
		*field, err = time.ParseDuration(cmp.Or(query.Get(name), "0"))
		if err != nil {
			return w, fmt.Errorf("%s: %w", name, err)
		}
	}
	for name, status := range map[string]int{"status": w.status, "refuse": w.refusal} {
		isFinal := minStatus <= status && status <= maxStatus
		if status != 0 && !isFinal {
			return w, fmt.Errorf("%s: %d is not a final status", name, status)
		}
	}
	return w, nil
}

func (w wish) isSet(name string) bool { return w.Get(name) == "1" }
