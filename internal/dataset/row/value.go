package row

// Set undoes Value, for a value of the column's type. A list is a []float64.
func (c Column) Set(o *Outcome, value any) {
	if value == nil {
		return
	}
	text, _ := value.(string)
	number, isNumber := value.(int)
	if isNumber {
		value = int64(number)
	}
	if c.Field == nil {
		o.Set(c.Name, value)
		return
	}
	switch field := c.Field(o).(type) {
	case *Status:
		*field = ParseStatus(text)
	case *string:
		*field = text
	case *int:
		*field = number
	case *int64:
		*field = int64(number)
	}
}
