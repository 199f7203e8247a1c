package api

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/problem"
)

const (
	defaultLimit = 50
	maxLimit     = 250
	checkBytes   = 8
)

// paged returns a list's own parameters and those of every list.
func paged(filters ...parameter) []parameter {
	return append(filters,
		parameter{name: "limit", kind: limitParameter, about: "The most rows to return."},
		parameter{name: "cursor", about: "The next_cursor of the answer before."})
}

var catchUpQuery = paged(parameter{name: "from", kind: timeParameter, about: "Where to start if there is no cursor; else at the beginning."})

type page[Item any] struct {
	Data       []Item  `json:"data"`
	NextCursor *string `json:"next_cursor" doc:"Null on the last page. A page before it may be short."`
}

func (p page[Item]) encode() ([]byte, error) {
	cursor := "null"
	if p.NextCursor != nil {
		cursor = strconv.Quote(*p.NextCursor)
	}
	return encodeList(p.Data, `"next_cursor":`+cursor)
}

type feed[Item any] struct {
	Data       []Item `json:"data"`
	NextCursor string `json:"next_cursor" doc:"Always there. Store it once the rows are handled, and resume from it at any time." example:"q83vEjRWeJAwIDc1MyAw"`
	HasMore    bool   `json:"has_more" doc:"More rows are ready now."`
}

func (f feed[Item]) encode() ([]byte, error) {
	return encodeList(f.Data, fmt.Sprintf(`"next_cursor":%q,"has_more":%t`, f.NextCursor, f.HasMore))
}

func encodeList[Item any](items []Item, otherFields string) (_ []byte, err error) {
	encoded := make([][]byte, len(items))
	for i, item := range items {
		if encoded[i], err = encode(item); err != nil {
			return nil, err
		}
	}
	return slices.Concat([]byte(`{"data":[`), bytes.Join(encoded, []byte(",")), []byte(`],`+otherFields+`}`)), nil
}

// list reads the page that the query asks for, and shows each row.
func list[Row, Item any](c *call, show func(Row) Item, read func(account.Page) (rows []Row, next string, err error)) (p page[Item], err error) {
	wanted, err := c.page()
	if err != nil {
		return p, err
	}
	rows, next, err := read(wanted)
	if next != "" {
		p.NextCursor = new(c.seal(next))
	}
	p.Data = showEach(rows, show)
	return p, err
}

// listWhole is [list] for a short list that is read at once. The newest row has the greatest key.
func listWhole[Row, Item any](c *call, show func(Row) Item, keyOf func(Row) string, rows []Row) (page[Item], error) {
	return list(c, show, func(p account.Page) ([]Row, string, error) {
		rows = slices.DeleteFunc(rows, func(row Row) bool { return p.Cursor != "" && keyOf(row) >= p.Cursor })
		slices.SortFunc(rows, func(a, b Row) int { return strings.Compare(keyOf(b), keyOf(a)) })
		if len(rows) <= p.Limit {
			return rows, "", nil
		}
		return rows[:p.Limit], keyOf(rows[p.Limit-1]), nil
	})
}

type catchUpFunc[Row any] func(ctx context.Context, org string, since time.Time, cursor string, limit int) ([]Row, string, bool, error)

func catchUp[Row, Item any](c *call, show func(Row) Item, read catchUpFunc[Row]) (f feed[Item], err error) {
	wanted, err := c.page()
	if err != nil {
		return f, err
	}
	since, err := c.start("from")
	if err != nil {
		return f, err
	}
	rows, next, more, err := read(c.ctx, c.org, since, wanted.Cursor, wanted.Limit)
	return feed[Item]{Data: showEach(rows, show), NextCursor: c.seal(next), HasMore: more}, err
}

func showEach[Row, Item any](rows []Row, show func(Row) Item) []Item {
	items := make([]Item, len(rows))
	for i, row := range rows {
		items[i] = show(row)
	}
	return items
}

func (c *call) page() (p account.Page, err error) {
	p.Limit = defaultLimit
	if text := c.text("limit"); text != "" {
		if p.Limit, err = strconv.Atoi(text); err != nil || p.Limit < 1 || p.Limit > maxLimit {
			return p, problem.Field("limit", "api.bad_limit", "Max", maxLimit)
		}
	}
	if cursor := c.text("cursor"); cursor != "" {
		raw, _ := base64.RawURLEncoding.DecodeString(cursor) // What does not decode is not sealed alike.
		if p.Cursor = string(raw[min(len(raw), checkBytes):]); c.seal(p.Cursor) != cursor {
			return p, problem.ErrBadCursor
		}
	}
	return p, nil
}

// seal ties a feature's cursor to the list and the organisation, so that one from elsewhere is
// refused instead of skipping rows. It needs no secret, since a cursor grants nothing.
func (c *call) seal(cursor string) string {
	check := sha256.Sum256([]byte(c.route.id + "\n" + c.org + "\n" + cursor))
	return base64.RawURLEncoding.EncodeToString(append(check[:checkBytes], cursor...))
}
