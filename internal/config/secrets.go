package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
)

// The options' URLs are saved without their secrets, so a later run is given them again.

// eachURL rewrites the values that may be URLs, in a copy of c.
func eachURL(c Config, rewrite func(o option.Option[Config], value string) string) Config {
	for _, o := range option.Declared[Config]() {
		if o.URL {
			_ = o.Rewrite(&c, func(value string) (string, error) { return rewrite(o, value), nil }) // which cannot fail
		}
	}
	return c
}

// SecretURLs returns all that c has, whole.
func SecretURLs(c Config) []string {
	var urls []string
	eachURL(c, func(_ option.Option[Config], value string) string {
		if secret.Has(value) {
			urls = append(urls, value)
		}
		return value
	})
	return append(urls, c.SecretURL...)
}

// SecretTemplates returns those of them that a worker needs.
func SecretTemplates(c Config) []string {
	return slices.DeleteFunc(SecretURLs(c), func(url string) bool { return !secret.IsTemplate(url) })
}

// WithSecrets gives each URL that was saved without its secret the next of c.SecretURL that fits it.
func WithSecrets(c Config) Config {
	unused := slices.Clone(c.SecretURL)
	return eachURL(c, func(_ option.Option[Config], value string) string {
		if !secret.IsHidden(value) {
			return value
		}
		at := slices.IndexFunc(unused, func(url string) bool { return secret.Hide(url) == value })
		if at >= 0 {
			value = unused[at]
			unused = slices.Delete(unused, at, at+1)
		}
		return value
	})
}

// ErrNoSecret asks for URLs that were saved without their secrets.
var ErrNoSecret = errors.New("a password, key or signature is never saved; give each whole URL again with --secret_url, or in " + secret.Variable)

// CheckSecrets refuses a config whose URLs still lack any. It names the first of each option.
func CheckSecrets(c Config) error {
	var lacking []string
	last := ""
	eachURL(c, func(o option.Option[Config], value string) string {
		if o.Name != last && secret.IsHidden(value) {
			lacking = append(lacking, "--"+o.Name+" "+value)
			last = o.Name
		}
		return value
	})
	if lacking == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", strings.Join(lacking, ", "), ErrNoSecret)
}
