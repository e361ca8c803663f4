package distribute

import (
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// secretEnv returns the variables that carry what no script or command line may show.
func secretEnv(headers, urls []string) []string {
	var env []string
	if len(headers) > 0 {
		env = append(env, HeaderVariable+"="+strings.Join(headers, "\n"))
	}
	if len(urls) > 0 {
		env = append(env, secret.Variable+"="+strings.Join(urls, "\n"))
	}
	return env
}

// hasSecrets reports whether a run needs more than is saved of it.
func hasSecrets(c prepare.Config) bool { return len(c.Header) > 0 || len(config.SecretURLs(c)) > 0 }

// sameList reports whether two configs name the same files, however their URLs are signed.
func sameList(a, b prepare.Config) bool {
	return slices.EqualFunc(a.URLList, b.URLList, func(a, b string) bool { return secret.Hide(a) == secret.Hide(b) })
}

// listName is for messages.
func listName(part prepare.Manifest) string {
	var names []string
	for _, location := range part.Options.URLList {
		names = append(names, secret.Hide(location))
	}
	return strings.Join(names, ", ")
}
