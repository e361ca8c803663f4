package fetch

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
