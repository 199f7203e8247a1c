package api

import (
	"bytes"
	"errors"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/problem"
)

// maxEchoed is how much of an unknown name an error repeats.
const maxEchoed = 64

var errIncomplete = problem.New(problem.Malformed, "api.body_incomplete")

type bodyLimit struct {
	bytes int64
	text  string
}

var (
	settingsBody = bodyLimit{128 << 10, "128 KiB"}
	// The features measure the payload exactly; this leaves room for the fields around it.
	eventBody = bodyLimit{event.MaxDataBytes + 4<<10, "256 KiB"}
	batchBody = bodyLimit{event.MaxBatchBytes, "16 MiB"}
)

func (l bodyLimit) exceeded() error {
	return problem.New(problem.TooLarge, "api.body_too_large", "Size", l.text)
}

// Decoding copies every value, so nothing that a feature keeps points into these buffers.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// A payload may repeat a name or escape half a surrogate pair: both are JSON. Raw invalid UTF-8 is
// refused before decoding.
var decoding = json.JoinOptions(json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// readBody decodes JSON whatever the Content-Type says. No body counts as an empty object.
func (c *call) readBody(admitted admission, into any) error {
	buffer := buffers.Get().(*bytes.Buffer)
	defer func() {
		if buffer.Reset(); buffer.Cap() <= largeBody {
			buffers.Put(buffer)
		}
	}()
	buffer.Grow(int(admitted.size) + bytes.MinRead)
	if _, err := buffer.ReadFrom(http.MaxBytesReader(c.w, admitted.body, c.route.body.bytes)); err != nil {
		if errors.As(err, new(*http.MaxBytesError)) {
			return c.route.body.exceeded()
		}
		return errIncomplete
	}
	body := bytes.TrimPrefix(buffer.Bytes(), []byte("\uFEFF"))
	if len(body) == 0 {
		return nil
	}
	if !utf8.Valid(body) {
		return problem.New(problem.Malformed, "api.not_utf8")
	}
	if err := json.Unmarshal(body, into, decoding); err != nil {
		return explain(err)
	}
	return nil
}

// explain words a decoder's error anew, since the decoder's own words quote the body.
func explain(err error) error {
	if known := problem.From(err); known != nil {
		return known
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if strings.Count(string(syntax.JSONPointer), "/") > event.MaxDepth {
			return problem.Field(fieldAt(syntax.JSONPointer), "event.too_deep", "Max", event.MaxDepth)
		}
		return problem.New(problem.Malformed, "api.not_json", "Offset", syntax.ByteOffset).At(fieldAt(syntax.JSONPointer))
	}
	meaning, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, json.ErrUnknownName):
		return problem.Field(fieldAt(meaning.JSONPointer), "api.unknown_field")
	case meaning.JSONPointer == "":
		return problem.New(problem.Invalid, "api.not_an_object")
	default:
		return problem.Field(fieldAt(meaning.JSONPointer), "api.wrong_type", "Type", jsonTypeOf(meaning.GoType))
	}
}

// fieldAt writes a pointer as in "events[2].type". It does not go into a payload, whose names are the platform's.
func fieldAt(pointer jsontext.Pointer) (field string) {
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil && field != "" {
			field += "[" + token + "]"
		} else {
			field += "." + token
		}
		if token == "data" || token == "decision" || token == "metadata" {
			break
		}
	}
	return clip(strings.TrimPrefix(field, "."))
}

func clip(name string) string { return strings.ToValidUTF8(name[:min(len(name), maxEchoed)], "") }

func jsonTypeOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "string"
	case reflect.Bool:
		return "boolean"
	case reflect.Int:
		return "integer"
	case reflect.Slice:
		return "array"
	default:
		return "object"
	}
}
