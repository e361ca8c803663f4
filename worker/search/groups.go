package search

// findNamedSamples returns the keys of the grouped samples of which the request names any row.
func (r *shardReader) findNamedSamples() (map[string]bool, error) {
	keys := map[string]bool{}
	if !r.found.Grouped {
		return keys, nil
	}
	for _, err := range r.cursor.Rows() {
		if err != nil {
			return nil, err
		}
		if named, _ := r.matcher.cause(); named != "" { // the search proper meets the error again
			keys[r.matcher.key.text()] = true
		}
	}
	return keys, nil
}
