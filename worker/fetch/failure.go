package fetch

import "github.com/img2dataset-go/img2dataset-go/internal/dataset/row"

// Failure says why a row has no picture.
type Failure struct {
	// Cause is short and stable, and names no URL or address. It ends in
	// "(unconfirmed)" if it is final as a rule, but may not be the row's own.
	Cause string
	// The rest describes the last response, if there was one.
	Status                int
	FinalURL, ContentType string
}

// Error returns the cause.
func (f *Failure) Error() string { return f.Cause }

// Kind says whose doing a failure is.
type Kind = row.Kind

// The kinds of failure.
const (
	Dead        = row.Dead    // the link or its server is gone
	Refused     = row.Refused // the site, or the user's own block list, says no
	Ours        = row.Ours    // our limits or options may be to blame
	Other       = row.Other
	Unavailable = row.Unavailable // the server had an error, or did not answer
)

// Explanation says what a cause means for the user.
type Explanation = row.Explanation

// Explain interprets a Failure's cause, or an error message of the Python
// img2dataset. Any other text is of kind Other and not retryable.
func Explain(cause string) Explanation { return row.Explain(cause) }
