package option

import (
	"strings"

	"github.com/xrash/smetrics"
)

// Closest returns the name that a mistyped one most likely meant, or "" if
// none is near.
func Closest(typed string, names []string) string {
	const nearEnough = 0.82 // lets two slips through in a short name
	closest, best := "", nearEnough
	for _, name := range names {
		score := smetrics.JaroWinkler(strings.ToLower(typed), name, 0.7, 4)
		if len(typed) >= 4 && strings.Contains(name, typed) {
			score = max(score, nearEnough+0.01)
		}
		if score > best {
			closest, best = name, score
		}
	}
	return closest
}
