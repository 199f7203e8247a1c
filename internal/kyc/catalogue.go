package kyc

import (
	"strings"
	"time"

	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/ident"
)

// EventType is a type of event that a request's change publishes.
type EventType struct {
	Type   string
	Sample []byte // a webhook's whole body
}

// Description says when the event is sent.
func (t EventType) Description(language i18n.Language) string {
	return language.T("event_type." + strings.TrimPrefix(t.Type, event.StatusTypePrefix))
}

var sampleDecisions = map[Status]string{
	"resubmission_required": `{"reason":"document_unreadable"}`,
	"approved":              `{"risk":"low"}`,
	"rejected":              `{"reason":"document_expired"}`,
}

// Catalogue lists the types, with samples made by the code that makes real events.
func Catalogue() []EventType {
	types := make([]EventType, 0, len(Statuses)+1)
	for _, status := range Statuses {
		earlier := Statuses[0]
		if status == earlier {
			earlier = ""
		}
		types = append(types, sample(earlier, status))
	}
	return append(types, sample("approved", "approved"))
}

// sample announces a change from one status, or from none, to another.
func sample(from, to Status) EventType {
	at := time.Date(2027, time.January, 2, 10, 0, 0, 0, time.UTC)
	r := Request{Org: "acme", ID: "req_1", Status: from, CreatedAt: at.Add(-5 * time.Minute)}
	if from != "" {
		r.Version = 1
	}
	update := Update{Status: string(to), Metadata: []byte(`{"customer_id":"cus_42"}`)}
	if decision, decided := sampleDecisions[to]; decided {
		update.Decision = []byte(decision)
	}
	announcement, _ := r.apply(update, ident.Floor(at))                    // Only an update with a time of its own is refused.
	announcement.ID = announcement.Seq.Text("evt_") + ident.ID(0).Text("") // A real ID's second half is random.
	return EventType{Type: announcement.Type, Sample: announcement.Body(false)}
}
