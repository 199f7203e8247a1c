package api

import (
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kurier/kurier/internal/event"
)

const (
	jsonType    = "application/json"
	problemType = "application/problem+json"
)

// A receiver's answer may be any bytes, and is shown with U+FFFD in place of the invalid ones.
var encoding = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true),
	json.WithMarshalers(json.MarshalToFunc(func(encoder *jsontext.Encoder, t time.Time) error {
		return encoder.WriteToken(jsontext.String(t.UTC().Format(event.TimeLayout)))
	})))

// selfEncoding is an answer that holds payloads, whose white space every encoder would rewrite.
type selfEncoding interface{ encode() ([]byte, error) }

// verbatim is finished JSON of the given shape.
type verbatim[Shape any] []byte

func (v verbatim[Shape]) encode() ([]byte, error) { return v, nil }

// Schema implements [huma.SchemaProvider].
func (verbatim[Shape]) Schema(registry huma.Registry) *huma.Schema {
	return registry.Schema(reflect.TypeFor[Shape](), true, "")
}

// payload is any JSON value, copied from the body as it stands there.
type payload = jsontext.Value

func encode(value any) ([]byte, error) {
	if self, ok := value.(selfEncoding); ok {
		return self.encode()
	}
	return json.Marshal(value, encoding)
}

func answer(w http.ResponseWriter, status int, contentType string, value any) error {
	body, err := encode(value)
	if err != nil {
		return fmt.Errorf("encode the answer: %w", err)
	}
	write(w, status, contentType, append(body, '\n'))
	return nil
}

func write(w http.ResponseWriter, status int, contentType string, body []byte) {
	// One slice for all the values saves three allocations on every publish.
	header, values := w.Header(), []string{contentType, strconv.Itoa(len(body)), "no-store", "nosniff"}
	for i, name := range [...]string{"Content-Type", "Content-Length", "Cache-Control", "X-Content-Type-Options"} {
		header[name] = values[i : i+1 : i+1]
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // A caller that has gone cannot be told.
}

// orNull shows a zero value as null.
func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
