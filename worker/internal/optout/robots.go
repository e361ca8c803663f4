package optout

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/system/textfile"
)

// MaxRobotsBytes is how much of a robots.txt is read. RFC 9309 asks for 500 KiB.
const MaxRobotsBytes = 512 << 10

// Robots holds the rules of a robots.txt that bind us. The zero value allows all.
type Robots struct {
	rules []rule // the most specific first
}

type rule struct {
	pattern string
	allow   bool
}

// ParseRobots reads a robots.txt as RFC 9309 says. The groups that name any of
// the agents, which are in lower case, apply together; if none does, those for "*".
func ParseRobots(text string, agents []string) Robots {
	var own, general []rule
	var named, forUs, forAll, inRules bool
	isBreak := func(r rune) bool { return r == '\n' || r == '\r' }
	for line := range strings.FieldsFuncSeq(textfile.Decode(text), isBreak) {
		line, _, _ = strings.Cut(line, "#")
		key, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		key = strings.ToLower(strings.TrimSpace(key))
		switch key {
		case "user-agent":
			if inRules {
				forUs, forAll, inRules = false, false, false
			}
			value = strings.ToLower(value)
			product := ProductName(value)
			forUs = forUs || slices.Contains(agents, value) || slices.Contains(agents, product)
			forAll = forAll || product == "*"
			named = named || forUs
		case "allow", "disallow":
			inRules = true
			if value == "" {
				continue
			}
			r := rule{normalize(value, false), key == "allow"}
			if forUs {
				own = append(own, r)
			}
			if forAll {
				general = append(general, r)
			}
		}
	}
	if !named {
		own = general
	}
	slices.SortFunc(own, func(a, b rule) int { return cmp.Compare(b.rank(), a.rank()) })
	return Robots{own}
}

// ProductName returns an agent's name without its version and comments.
func ProductName(agent string) string {
	if end := strings.IndexAny(agent, "/ \t;("); end >= 0 {
		return agent[:end]
	}
	return agent
}

// rank puts longer patterns first, and allow before disallow.
func (r rule) rank() int {
	if r.allow {
		return 2*len(r.pattern) + 1
	}
	return 2 * len(r.pattern)
}

// Allows reports whether a path, with its query, may be fetched.
func (r Robots) Allows(target string) bool {
	if len(r.rules) == 0 || target == "/robots.txt" {
		return true
	}
	target = normalize(target, true)
	for _, rule := range r.rules {
		if matches(rule.pattern, target) {
			return rule.allow
		}
	}
	return true
}

// matches needs no backtracking: the first place where a piece fits is the best.
func matches(pattern, target string) bool {
	pattern, anchored := strings.CutSuffix(pattern, "$")
	piece, pattern, wild := strings.Cut(pattern, "*")
	target, ok := strings.CutPrefix(target, piece)
	for ok && wild {
		piece, pattern, wild = strings.Cut(pattern, "*")
		if anchored && !wild {
			return strings.HasSuffix(target, piece)
		}
		_, target, ok = strings.Cut(target, piece)
	}
	return ok && (!anchored || target == "")
}

// normalize gives equal paths the same form. In a literal, which is a URL's
// path and not a pattern, "*" and "$" are only characters.
func normalize(text string, literal bool) string {
	const digits = "0123456789ABCDEF"
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		encode := c <= ' ' || c >= 0x7f || strings.IndexByte("%\"<>`", c) >= 0
		switch c {
		case '*':
			encode = literal
		case '$':
			encode = literal || i < len(text)-1
		}
		if c == '%' && i+2 < len(text) {
			if octet, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				c, i = byte(octet), i+2
				encode = !isUnreserved(c)
			}
		}
		if encode {
			out = append(out, '%', digits[c>>4], digits[c&15])
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

func isUnreserved(c byte) bool {
	isLetter := 'a' <= c|0x20 && c|0x20 <= 'z'
	return isLetter || strings.IndexByte("0123456789-._~", c) >= 0
}
