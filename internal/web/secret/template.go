package secret

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
)

// Templates put secrets back into the URLs that their hidden forms made.
type Templates []template

type template struct {
	made    *regexp.Regexp // has a group for each Mark
	secrets []string
}

// IsTemplate tells one from a location.
func IsTemplate(text string) bool { return field.MatchString(text) }

// NewTemplates takes whole ones, and passes over any that has no secret.
func NewTemplates(texts []string) Templates {
	var templates Templates
	for _, text := range texts {
		text = strings.TrimSpace(text) // as its URLs are
		if !IsTemplate(text) || !Has(text) {
			continue
		}
		var t template
		withBlanks := splice(text, spansOf(text), func(int) string { return blank })
		parts := field.Split(strings.ToValidUTF8(withBlanks, "\ufffd"), -1)
		for i, part := range parts {
			parts[i] = strings.ReplaceAll(regexp.QuoteMeta(part), blank, "("+Mark+")")
		}
		t.made = regexp.MustCompile(`(?s)^` + strings.Join(parts, ".*") + `$`)
		for _, s := range spansOf(text) {
			t.secrets = append(t.secrets, text[s.from:s.to])
		}
		templates = append(templates, t)
	}
	return templates
}

// Reveal returns what to ask for a row. A URL that none of the templates made stays as it is.
func (templates Templates) Reveal(saved string) string {
	for _, t := range templates {
		at := t.made.FindStringSubmatchIndex(saved)
		if at == nil {
			continue
		}
		var marks []span
		for group := range slices.Chunk(at[2:], 2) {
			marks = append(marks, span{group[0], group[1]})
		}
		return splice(saved, marks, func(i int) string { return t.secrets[i] })
	}
	return saved
}

// Scrub returns what may be saved of the URL at which a row's redirects ended.
func (templates Templates) Scrub(final, saved string) string {
	const telling = 6 // a shorter secret also occurs by chance
	asked := templates.Reveal(saved)
	if asked == saved || final == "" {
		return final
	}
	if final == cleaned(asked) {
		return cleaned(saved)
	}
	final = splice(final, slices.Concat(find(final)), mark)
	for _, t := range templates {
		for _, secret := range t.secrets {
			_, password, _ := strings.Cut(secret, ":")
			for _, form := range []string{secret, url.QueryEscape(secret), password} {
				if len(form) >= telling {
					final = strings.ReplaceAll(final, form, Mark)
				}
			}
		}
	}
	return final
}

func cleaned(text string) string {
	u, _ := weburl.Parse(text) // one that is no URL has no final one
	return u.String()
}
