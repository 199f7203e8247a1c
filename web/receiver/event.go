package receiver

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

const maxIDBytes = 512

// Event is a verified webhook. Every field comes from the signed body, none from a header.
type Event struct {
	ID        string // the same on every retry; unique within OrgID
	Type      string // such as "kyc.request.approved"
	Timestamp time.Time
	OrgID     string
	RequestID string          // empty if the event is about no request
	Sequence  int64           // the request's version on status events, else 0
	Status    string          // the request's status on status events, "kyc.request.updated" too
	Data      json.RawMessage // what was published
	Body      []byte          // the whole webhook, as it was signed
}

// Key identifies the event among those of all organisations.
func (e Event) Key() string { return fmt.Sprintf("%d:%s:%s", len(e.OrgID), e.OrgID, e.ID) }

// decode reads as much of Kurier's envelope as body has. Another sender may use the same names
// for other things, so a field of the wrong type is left empty.
func decode(body []byte) (Event, error) {
	var envelope struct {
		ID        string          `json:"id"`
		Type      string          `json:"type"`
		Timestamp string          `json:"timestamp"`
		OrgID     string          `json:"org_id"`
		RequestID string          `json:"request_id"`
		Sequence  int64           `json:"sequence"`
		Data      json.RawMessage `json:"data"`
	}
	var wrongType *json.UnmarshalTypeError
	if err := json.Unmarshal(body, &envelope); err != nil && !errors.As(err, &wrongType) {
		return Event{}, fmt.Errorf("%w: it is not JSON", ErrMalformed)
	}
	timestamp, _ := time.Parse(time.RFC3339, envelope.Timestamp)
	var request struct {
		Status string `json:"status"`
	}
	if envelope.Sequence > 0 {
		_ = json.Unmarshal(envelope.Data, &request) // Data of another shape has no status.
	}
	return Event{
		ID: envelope.ID, Type: envelope.Type, Timestamp: timestamp, OrgID: envelope.OrgID,
		RequestID: envelope.RequestID, Sequence: envelope.Sequence, Status: request.Status, Data: envelope.Data, Body: body,
	}, nil
}

func parse(body []byte, key KeyFunc) (Event, error) {
	event, err := decode(body)
	if err != nil {
		return Event{}, err
	}
	if key != nil {
		if event.ID, err = key(body); err != nil {
			return Event{}, fmt.Errorf("%w: %w", ErrMalformed, err)
		}
	}
	if event.ID == "" {
		return Event{}, fmt.Errorf("%w: it has no id", ErrMalformed)
	}
	for _, id := range []string{event.ID, event.OrgID, event.RequestID} {
		if len(id) > maxIDBytes || !utf8.ValidString(id) || strings.ContainsRune(id, 0) {
			return Event{}, fmt.Errorf("%w: an ID is too long or is not text", ErrMalformed)
		}
	}
	return event, nil
}

// KeyFunc derives an event's ID from its body.
type KeyFunc func(body []byte) (string, error)

// KeyFromFields makes IDs for a sender that has none, by hashing the named fields of the JSON
// body; "order.id" names a nested one. Choose fields that stay the same when the event is sent
// again and together differ between any two events, such as an order's ID, the type and the time
// of the change. A body that lacks one is refused, since it could pass for another event.
func KeyFromFields(first string, more ...string) KeyFunc {
	paths := append([]string{first}, more...)
	return func(body []byte) (string, error) {
		var document any
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber() // As floats, long numeric IDs would collide.
		if err := decoder.Decode(&document); err != nil {
			return "", errors.New("it is not JSON")
		}
		fields := make(map[string]any, len(paths))
		for _, path := range paths {
			value := document
			for name := range strings.SplitSeq(path, ".") {
				object, _ := value.(map[string]any)
				value = object[name]
			}
			if value == nil {
				return "", fmt.Errorf("it has no %s", path)
			}
			fields[path] = value
		}
		canonical, err := json.Marshal(fields) // sorted, and without white space
		sum := sha256.Sum256(canonical)
		return hex.EncodeToString(sum[:]), err
	}
}
