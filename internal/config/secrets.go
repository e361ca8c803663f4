package config

import (
	"fmt"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/option"
	"github.com/img2dataset-go/img2dataset-go/internal/secret"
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

// WorkerSecretURLs returns those of them that a worker needs.
func WorkerSecretURLs(c Config) []string {
	c.URLList, c.Join = nil, ""
	c.SecretURL = slices.DeleteFunc(slices.Clone(c.SecretURL), func(url string) bool { return !secret.IsTemplate(url) })
	return SecretURLs(c)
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

// A SecretError asks for a URL that was saved without its secret.
type SecretError struct{ name, saved string }

func (e *SecretError) Error() string {
	return fmt.Sprintf("--%s %s had a password, key or signature, which is never saved; give the whole URL again with --secret_url or in %s",
		e.name, e.saved, secret.Variable)
}

// CheckSecrets returns a *SecretError if any URL of c still lacks its secret.
func CheckSecrets(c Config) (err error) {
	eachURL(c, func(o option.Option[Config], value string) string {
		if err == nil && secret.IsHidden(value) {
			err = &SecretError{o.Name, value}
		}
		return value
	})
	return err
}

// CheckWorkerSecrets is CheckSecrets for a run that needs no list, and asks the URLs that a
// saved template has made.
func CheckWorkerSecrets(run Config, template string) error {
	run.SecretURL = SecretURLs(run)
	run.URLList, run.Join, run.URLTemplate = nil, "", template
	return CheckSecrets(WithSecrets(run))
}
