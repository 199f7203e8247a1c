package event

import (
	"bytes"
	"math/rand/v2"
	"strings"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/problem"
)

// The limits on what is published.
const (
	MaxDataBytes  = 256 << 10
	MaxDepth      = 64
	MaxBatch      = 1000
	MaxBatchBytes = 16 << 20
)

// Draft is an event as the platform publishes it.
type Draft struct {
	ID        string // optional; makes publishing it again harmless
	Type      string
	RequestID string // optional
	// Data is valid UTF-8 JSON. Publishing keeps the slice, so the caller must not reuse it.
	Data []byte
}

// NewID returns an event ID for the time of seq. Its random part keeps it from ever meeting
// another, which would pass for a duplicate.
func NewID(seq ident.ID) string { return seq.Text("evt_") + ident.ID(rand.Int64()).Text("") } //nolint:gosec // An ID is no secret.

// Check returns the first problem with the draft.
func (d Draft) Check() *problem.Error {
	switch {
	case d.ID != "" && !ident.Valid(d.ID):
		return problem.Field("id", "problem.bad_id")
	case d.RequestID != "" && !ident.Valid(d.RequestID):
		return problem.Field("request_id", "problem.bad_id")
	case d.Type == "":
		return problem.Field("type", "problem.required")
	case !ident.IsName(d.Type, "_.:-"):
		return problem.Field("type", "event.bad_type")
	case endpoint.Matches(StatusTypePrefix+"*", d.Type):
		return problem.Field("type", "event.status_type")
	case strings.EqualFold(d.Type, TestType):
		return problem.Field("type", "event.test_type")
	case len(d.Data) == 0 || string(d.Data) == "null":
		return problem.Field("data", "problem.required")
	}
	return CheckData("data", d.Data)
}

// CheckData returns a problem if valid JSON is too large or too deep for an event.
func CheckData(field string, data []byte) *problem.Error {
	switch {
	case len(data) > MaxDataBytes:
		return problem.New(problem.TooLarge, "event.too_large").At(field)
	case tooDeep(data):
		return problem.Field(field, "event.too_deep", "Max", MaxDepth)
	}
	return nil
}

func tooDeep(validJSON []byte) bool {
	if bytes.Count(validJSON, []byte("{"))+bytes.Count(validJSON, []byte("[")) <= MaxDepth {
		return false
	}
	depth, inString := 0, false
	for i := 0; i < len(validJSON) && depth <= MaxDepth; i++ {
		switch c := validJSON[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > MaxDepth
}
