package kyc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"time"

	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/problem"
)

// Update is a request's whole new state.
type Update struct {
	Org, ID string
	Status  string
	// Decision and Metadata are valid UTF-8 JSON, or nil. The caller must not reuse the slices.
	Decision, Metadata []byte
	// OccurredAt is when the platform made the change; zero means now.
	OccurredAt time.Time
	// CommittedAt, if set, is what "now" means for an update that has waited.
	CommittedAt time.Time
}

// clean checks the update, and returns it in the form that is stored.
func (u Update) clean() (Update, error) {
	if err := ident.Check("id", u.ID); err != nil {
		return u, err
	}
	status, err := ParseStatus(u.Status)
	if err != nil {
		return u, err
	}
	u.Status, u.OccurredAt = string(status), u.OccurredAt.Truncate(time.Microsecond)
	u.Decision, u.Metadata = withoutNull(u.Decision), withoutNull(u.Metadata)
	if invalid := cmp.Or(event.CheckData("decision", u.Decision), event.CheckData("metadata", u.Metadata)); invalid != nil {
		return u, invalid
	}
	if len(u.Decision)+len(u.Metadata) > event.MaxDataBytes {
		return u, problem.New(problem.TooLarge, "kyc.too_large").At("metadata")
	}
	return u, nil
}

func withoutNull(value []byte) []byte {
	if len(value) == 0 || string(value) == "null" {
		return nil
	}
	return value
}

// apply changes r, whose version is 0 if it is new, and returns the event that announces the
// change, or nil if there is none to announce.
func (r *Request) apply(u Update, seq ident.ID) (*event.Pending, error) {
	if r.outdates(u) {
		return nil, problem.New(problem.Conflict, "kyc.out_of_date", "Stored", r.OccurredAt.UTC().Format(time.RFC3339Nano)).At("occurred_at")
	}
	if !u.OccurredAt.IsZero() {
		r.OccurredAt = u.OccurredAt // Even if nothing else changes: it still outdates what lies between.
	}
	eventType := Status(u.Status).EventType()
	if r.Status == Status(u.Status) {
		if sameJSON(r.Decision, u.Decision) && sameJSON(r.Metadata, u.Metadata) {
			return nil, nil //nolint:nilnil // No change, no event.
		}
		eventType = UpdatedType
	}
	// A request's events sort by version, even if two processes' clocks differ by a hair.
	r.EventSeq = max(seq, r.EventSeq+1)
	// It is kept as precisely as it is shown, so that a filter on a shown time is exact.
	r.UpdatedAt = r.EventSeq.Time().Truncate(time.Millisecond)
	if r.Version++; r.Version == 1 {
		r.CreatedAt = r.EventSeq.Time() // In full, since lists are in its order.
	}
	if now := cmp.Or(u.CommittedAt, r.UpdatedAt); u.OccurredAt.IsZero() && now.After(r.OccurredAt) {
		r.OccurredAt = now
	}
	r.Status, r.Decision, r.Metadata = Status(u.Status), u.Decision, u.Metadata
	return &event.Pending{Event: event.Event{
		Key: event.Key{Org: r.Org, Seq: r.EventSeq}, ID: event.NewID(r.EventSeq), Type: eventType,
		RequestID: r.ID, Version: r.Version, Status: u.Status, Data: r.JSON(),
	}}, nil
}

// outdates reports whether r has a later change than u. Without times from the platform, that is
// so only if a direct change, whose two times are alike, passed u while it waited.
func (r *Request) outdates(u Update) bool {
	if u.OccurredAt.IsZero() {
		return !u.CommittedAt.IsZero() && u.CommittedAt.Before(r.OccurredAt) && r.OccurredAt.Equal(r.UpdatedAt)
	}
	return u.OccurredAt.Before(r.OccurredAt)
}

// sameJSON ignores white space and the order of keys, which a platform's encoder may vary.
func sameJSON(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	var values [2]any
	for i, text := range [][]byte{a, b} {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber() // Two large numbers must not round to one.
		if decoder.Decode(&values[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(values[0], values[1])
}
