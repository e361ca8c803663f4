package prepare

import (
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
)

// checkOptions returns them as a list is read with them.
func checkOptions(c Config) (Config, error) {
	c = config.WithSecrets(c.WithDependentDefaults(nil))
	if err := config.CheckSecrets(c); err != nil {
		return c, err
	}
	return c, c.Validate()
}

// savedTemplate makes the URLs of the plan and the dataset. Only a worker adds the secrets.
func (l *List) savedTemplate() string {
	template := l.config.URLTemplate
	if !l.isFirstEdition() {
		return secret.Hide(template)
	}
	const warning = "an earlier release began this job, so its url column holds the secret in --url_template; do not publish it, or start over with --incremental_mode overwrite"
	if secret.Has(template) && !slices.Contains(l.warnings, warning) {
		l.warn(warning)
	}
	return template
}
