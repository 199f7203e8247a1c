package postgres

import "strconv"

// Params are the values of a statement that is put together from parts.
type Params []any

// Add appends a value and returns its placeholder.
func (p *Params) Add(value any) string {
	*p = append(*p, value)
	return "$" + strconv.Itoa(len(*p))
}
