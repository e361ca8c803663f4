package stage

import "github.com/img2dataset-go/img2dataset-go/internal/dataset/row"

// newServedBy declares the column that the worker fills, which knows the URL that a body is from.
func newServedBy(s Setup) (*Stage, error) {
	if s.Config.FallbackURLCol == "" {
		return nil, nil
	}
	return &Stage{Columns: []row.Column{{Name: row.ServedByColumn, Type: row.String}}}, nil
}
