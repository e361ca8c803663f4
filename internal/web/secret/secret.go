// Package secret keeps the passwords, keys and signatures of the URLs in a job's options
// out of what is saved, since datasets get published.
package secret

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// Mark stands where a secret was.
	Mark = "REDACTED"
	// Variable is the environment variable that carries whole URLs, one a line.
	Variable = "IMG2DATASET_GO_SECRET_URL"

	// blank covers a template's fields while its literal text is searched.
	blank = "\x00"
)

var (
	field   = regexp.MustCompile(`\{[^{}]+\}`)
	literal = regexp.MustCompile(`[^\x00]+`)
	onWeb   = regexp.MustCompile(`(?i)^\s*(https?://|\x00|//.*\x00)`)
	// The second form has a password that was not escaped, and starts where a port should.
	login     = regexp.MustCompile(`^[^/?]*//([^/?#]*|[^/:\[@]*:\d*[^\d/?\x00][^\x00]*?)@`)
	parameter = regexp.MustCompile(`[^?&]+`)
	inPath    = regexp.MustCompile(`;([A-Za-z_][\w.-]{0,31}=[^/;=][^/;]*)`)

	// harmless parameters say what form a picture or a file is to have.
	harmless = regexp.MustCompile(`(?i)^((max|min)?[_-]?(w|h|width|height|size)|q|quality|format|fmt|fm|ext|type|name|` +
		`fit|crop|resize|scale|auto|dpr|mode|thumb|v|version|page|download|dl|raw|export)(=[\w.,:%-]{0,15})?$`)
	named      = regexp.MustCompile(`^([A-Za-z_][\w.-]{0,31}=)[^=]`)
	suspicious = regexp.MustCompile(`(?i)^[^=]*(key|token|sig|secret|auth|pass|cred|session|\x00)[^=]*=|[a-z\d]{12}`)
)

// A span is the place of a secret in a text.
type span struct{ from, to int }

// find takes a URL whose fields, if it has any, are blanked.
func find(text string) (inLogin, inParameters []span) {
	from := 0
	if at := login.FindStringSubmatchIndex(text); at != nil {
		inLogin = literals(text, span{at[2], at[3]})
		from = at[1]
	}
	if !onWeb.MatchString(text) {
		return inLogin, nil
	}
	path, query, _ := strings.Cut(text[from:], "?")
	for _, at := range inPath.FindAllStringSubmatchIndex(path, -1) {
		inParameters = append(inParameters, ofParameter(text, span{from + at[2], from + at[3]})...)
	}
	from = len(text) - len(query)
	for _, at := range parameter.FindAllStringIndex(query, -1) {
		inParameters = append(inParameters, ofParameter(text, span{from + at[0], from + at[1]})...)
	}
	return inLogin, inParameters
}

// ofParameter doubts every fixed value that it does not know, but not the plain words around a field.
func ofParameter(text string, at span) []span {
	whole := text[at.from:at.to]
	isPlain := strings.Contains(whole, blank) && !suspicious.MatchString(whole)
	isHarmless := isPlain || harmless.MatchString(whole)
	if isHarmless && !strings.Contains(whole, Mark) {
		return nil
	}
	if name := named.FindStringSubmatch(whole); name != nil {
		at.from += len(name[1])
	}
	return literals(text, at)
}

func literals(text string, within span) []span {
	var spans []span
	for _, at := range literal.FindAllStringIndex(text[within.from:within.to], -1) {
		spans = append(spans, span{within.from + at[0], within.from + at[1]})
	}
	return spans
}

// spansOf takes a location or a template. A location's query goes as a whole, so that
// it looks the same however it is signed.
func spansOf(text string) []span {
	blanked := field.ReplaceAllStringFunc(text, func(f string) string { return strings.Repeat(blank, len(f)) })
	inLogin, inParameters := find(blanked)
	if len(inParameters) > 0 && blanked == text {
		from := inParameters[0].from
		if query := strings.LastIndexAny(text[:from], "?@"); query >= 0 && text[query] == '?' {
			from = query + 1
		}
		inParameters = []span{{from, len(text)}}
	}
	return append(inLogin, inParameters...)
}

// splice replaces the spans, each by what with gives for its number.
func splice(text string, spans []span, with func(int) string) string {
	var out strings.Builder
	done := 0
	for i, s := range spans {
		out.WriteString(text[done:s.from])
		out.WriteString(with(i))
		done = s.to
	}
	return out.String() + text[done:]
}

func mark(int) string { return Mark }

// Hide returns a location or a URL template with a Mark for each secret.
func Hide(text string) string { return splice(text, spansOf(text), mark) }

// Has reports whether Hide would take anything out.
func Has(text string) bool { return Hide(text) != text }

// IsHidden reports whether Hide has taken something out.
func IsHidden(text string) bool {
	return slices.ContainsFunc(spansOf(text), func(s span) bool { return text[s.from:s.to] == Mark })
}
