package search

// A cell reads one column of the row that the cursor is on. It gives nil for a null.
type cell func() any

func (read cell) text() string {
	if read == nil {
		return ""
	}
	text, _ := read().(string)
	return text
}

func (read cell) number() int {
	if read == nil {
		return 0
	}
	number, _ := read().(int)
	return number
}
