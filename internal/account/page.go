package account

const (
	defaultPageSize = 50
	maxPageSize     = 250
)

// Page picks a part of a list. Each list returns the next page's cursor, which is empty at its end.
type Page struct {
	Cursor string
	Limit  int // 50 unless set, and at most 250
}

func (p Page) size() int {
	if p.Limit <= 0 {
		return defaultPageSize
	}
	return min(p.Limit, maxPageSize)
}

// cutPage takes rows that were read with a limit one above the page's size.
func cutPage[Row any](rows []Row, page Page, cursorOf func(Row) string) ([]Row, string) {
	if len(rows) <= page.size() {
		return rows, ""
	}
	rows = rows[:page.size()]
	return rows, cursorOf(rows[len(rows)-1])
}
