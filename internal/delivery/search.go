package delivery

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/postgres"
)

// Page is a part of the log, which is sorted by ID.
type Page struct {
	After       ID // the last row of the page before; zero for the first page
	Limit       int
	OldestFirst bool
}

// search builds the query for the IDs that a filter picks. Each of its three ways reads little
// more than the page, however large the log and however rare a match. Run it in a LookupTx.
type search struct {
	filter Filter
	page   Page
	params postgres.Params // the organisation is $1
}

func newSearch(org string, filter Filter, page Page) *search {
	return &search{filter: filter, page: page, params: postgres.Params{org}}
}

func (s *search) direction() string {
	if s.page.OldestFirst {
		return "ASC"
	}
	return "DESC"
}

func (s *search) orderBy(table string) string {
	return fmt.Sprintf(" ORDER BY %[1]s.event_seq %[2]s, %[1]s.endpoint_id %[2]s", table, s.direction())
}

func (s *search) limit() string { return " LIMIT " + strconv.Itoa(s.page.Limit) }

// pageOfIDs returns the query for one page.
func (s *search) pageOfIDs() string { return s.ids() + s.orderBy("d") + s.limit() }

func (s *search) ids() string {
	f := s.filter
	switch {
	case f.idCount() > 0:
		return s.byID()
	case len(f.Statuses)+len(f.Endpoints)+len(f.Types)+len(f.Classes) > 0:
		return s.byOutcome()
	default:
		return `SELECT d.event_seq, d.endpoint_id FROM kurier.deliveries d WHERE d.org_id = $1` + s.inRange("d.event_seq", "d.endpoint_id")
	}
}

// byID starts from the named events. Endpoint 0 stands for all of an event's deliveries.
func (s *search) byID() string {
	f := s.filter
	var searchedIDs []ID
	for _, word := range f.Search {
		if id, err := ParseID(word); err == nil {
			searchedIDs = append(searchedIDs, id)
		}
	}
	var lists []string
	for _, named := range []string{
		s.named(f.IDs, nil, nil), s.named(nil, f.EventIDs, nil), s.named(nil, nil, f.RequestIDs),
		s.named(searchedIDs, f.Search, f.Search),
	} {
		if named != "" {
			// OFFSET 0 keeps the lookup inside the loop, where it goes by the key.
			lists = append(lists, `(SELECT DISTINCT d.event_seq, d.endpoint_id FROM (`+named+`) named (seq, endpoint_id),
				LATERAL (SELECT * FROM kurier.deliveries WHERE org_id = $1 AND event_seq = named.seq OFFSET 0) d
				JOIN kurier.endpoints p ON (p.org_id, p.id) = (d.org_id, d.endpoint_id)
				WHERE named.endpoint_id IN (0, d.endpoint_id)`+
				s.inRange("named.seq", "d.endpoint_id")+s.hasStatusAndEndpoint()+s.hasTypeAndClass("d")+`)`)
		}
	}
	return `SELECT d.event_seq, d.endpoint_id FROM (` + strings.Join(lists, " INTERSECT ") + `) d`
}

func (s *search) named(ids []ID, eventIDs, requestIDs []string) string {
	var parts []string
	if len(ids) > 0 {
		seqs, endpoints := splitIDs(ids)
		parts = append(parts, `SELECT * FROM unnest(`+s.params.Add(seqs)+`::bigint[], `+s.params.Add(endpoints)+`::bigint[])`)
	}
	for column, values := range map[string][]string{"id": eventIDs, "request_id": requestIDs} {
		if len(values) > 0 {
			parts = append(parts, `SELECT e.seq, 0 FROM unnest(`+s.params.Add(pq.StringArray(values))+`::text[]) wanted,
				LATERAL (SELECT seq FROM kurier.events WHERE org_id = $1 AND `+column+` = wanted OFFSET 0) e`)
		}
	}
	return strings.Join(parts, " UNION ALL ")
}

// byOutcome skips through deliveries_by_outcome to find each combination of status, endpoint, type
// and class that exists, and takes a page from each one that the filter wants.
func (s *search) byOutcome() string {
	const inIndex = `FROM kurier.deliveries WHERE org_id = $1 COLLATE "POSIX"`
	return `WITH RECURSIVE combination AS (
			SELECT first.* FROM kurier.endpoints p, unnest('{pending,failed,delivered,exhausted,cancelled}'::text[]) d (status),
			LATERAL (SELECT status, endpoint_id, type, class ` + inIndex + ` AND status = d.status AND endpoint_id = p.id
				ORDER BY type, class LIMIT 1) first
			WHERE p.org_id = $1` + s.hasStatusAndEndpoint() + `
		UNION ALL
			SELECT next.* FROM combination c,
			LATERAL (SELECT status, endpoint_id, type, class ` + inIndex + ` AND status = c.status AND endpoint_id = c.endpoint_id
				AND (type, class) > (c.type, c.class) ORDER BY type, class LIMIT 1) next)
		SELECT d.event_seq, d.endpoint_id FROM combination c,
		LATERAL (SELECT event_seq, endpoint_id ` + inIndex + ` AND status = c.status AND endpoint_id = c.endpoint_id
			AND type = c.type AND class = c.class` + s.inRange("event_seq", "endpoint_id") + `
			ORDER BY event_seq ` + s.direction() + s.limit() + `) d
		WHERE true` + s.hasTypeAndClass("c")
}

// inRange returns the conditions of the filter's times and the page's start.
func (s *search) inRange(seq, endpoint string) string {
	lowest, highest := ident.Floor(s.filter.From), ident.ID(math.MaxInt64)
	if !s.filter.To.IsZero() {
		highest = ident.Floor(s.filter.To) - 1
	}
	pastStart := ""
	if after := s.page.After; after != (ID{}) {
		past := "<"
		if s.page.OldestFirst {
			lowest, past = max(lowest, after.EventSeq), ">"
		} else {
			highest = min(highest, after.EventSeq)
		}
		pastStart = fmt.Sprintf(" AND (%s <> %s OR %s %s %s)", seq, s.params.Add(after.EventSeq), endpoint, past, s.params.Add(after.Endpoint))
	}
	return fmt.Sprintf(" AND %s BETWEEN %s AND %s%s", seq, s.params.Add(lowest), s.params.Add(highest), pastStart)
}

func (s *search) hasStatusAndEndpoint() (conditions string) {
	if len(s.filter.Statuses) > 0 {
		conditions += ` AND ` + shownStatus + ` = ANY(` + s.params.Add(pq.StringArray(texts(s.filter.Statuses))) + `)`
	}
	if len(s.filter.Endpoints) > 0 {
		conditions += ` AND p.id = ANY(` + s.params.Add(pq.Array(s.filter.Endpoints)) + `)`
	}
	return conditions
}

func (s *search) hasTypeAndClass(table string) (conditions string) {
	if len(s.filter.Types) > 0 {
		conditions += ` AND ` + table + `.type ILIKE ANY(` + s.params.Add(endpoint.LikePatterns(s.filter.Types)) + `)`
	}
	if len(s.filter.Classes) > 0 {
		conditions += ` AND ` + table + `.class = ANY(` + s.params.Add(pq.StringArray(texts(s.filter.Classes))) + `)`
	}
	return conditions
}

func splitIDs(ids []ID) (seqs, endpoints pq.Int64Array) {
	seqs, endpoints = make(pq.Int64Array, len(ids)), make(pq.Int64Array, len(ids))
	for i, id := range ids {
		seqs[i], endpoints[i] = int64(id.EventSeq), int64(id.Endpoint)
	}
	return seqs, endpoints
}
