package api

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/kurier/kurier/internal/app"
)

const introduction = "Publish events and the statuses of KYC requests, manage endpoints, and read what was delivered. " +
	"Send a key as Authorization: Bearer KEY. Times are RFC 3339. Errors are application/problem+json, and name the field at fault."

var tags = []*huma.Tag{
	{Name: "Events", Description: "What the platform publishes. An event makes one delivery for each endpoint that subscribes to it."},
	{Name: "Requests", Description: "The current state of each KYC verification."},
	{Name: "Erasure", Description: "Removing the personal data of one request or event."},
	{Name: "Endpoints", Description: "The URLs at which an organisation receives webhooks."},
	{Name: "Deliveries", Description: "What became of each event at each endpoint. Only a person can retry one, in the dashboard."},
	{Name: "Organisations", Description: "The platform's customers."},
	{Name: "Keys", Description: "An organisation's API keys."},
	{Name: "Members", Description: "The people who may sign in to an organisation's dashboard."},
	{Name: webhookTag, Description: "What Kurier sends to an endpoint, at least once."},
}

var failures = map[int]string{
	http.StatusBadRequest:            "The body is not UTF-8 JSON, or the query is not encoded properly.",
	http.StatusUnauthorized:          "The key is missing, unknown or revoked.",
	http.StatusForbidden:             "The key may not do this.",
	http.StatusNotFound:              "It does not exist, or belongs to another organisation.",
	http.StatusRequestEntityTooLarge: "The body or a payload is past its limit.",
	http.StatusUnprocessableEntity:   "A field or parameter is wrong, missing or unknown.",
	http.StatusTooManyRequests:       "The organisation key has used up its calls. See Retry-After.",
	http.StatusServiceUnavailable:    "Kurier is overloaded or cannot reach its database. See Retry-After.",
}

var security = map[access][]map[string][]string{
	platformKey: {{"platformKey": {}}},
	manageKey:   {{"platformKey": {}}, {"organisationKey": {"manage"}}},
	anyKey:      {{"platformKey": {}}, {"organisationKey": {}}},
	orgKey:      {{"organisationKey": {}}},
}

// describe returns the OpenAPI document of the routes and the webhooks.
func describe(a *app.App) *huma.OpenAPI {
	schemas := huma.NewMapRegistry("#/components/schemas/", schemaName)
	schemas.RegisterTypeAlias(reflect.TypeFor[payload](), reflect.TypeFor[json.RawMessage]()) // Any JSON, and not base64.
	document := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "Kurier API", Version: cmp.Or(a.Version, "1"), Description: introduction},
		Servers: []*huma.Server{{URL: a.PublicURL.JoinPath(prefix).String()}},
		Tags:    tags,
		Components: &huma.Components{Schemas: schemas, SecuritySchemes: map[string]*huma.SecurityScheme{
			"platformKey": {Type: "http", Scheme: "bearer", Description: "Reaches every organisation, and has no rate limit."},
			"organisationKey": {
				Type: "http", Scheme: "bearer",
				Description: "Reads its own organisation, and with the scope manage edits its endpoints. RateLimit headers say how many calls it has left.",
			},
		}},
		Webhooks: webhooks(schemas, a.Brand),
	}
	for _, r := range routes() {
		document.AddOperation(r.operation(schemas))
	}
	for _, schema := range schemas.Map() {
		for _, property := range schema.Properties {
			property.Nullable = property.Nullable && property.Type != huma.TypeArray // An empty list is [].
		}
	}
	return document
}

// schemaName makes "EventPage" of page[verbatim[Event]], and "Org" of orgView.
func schemaName(t reflect.Type, hint string) string {
	name := strings.NewReplacer("Verbatim", "", "View", "").Replace(huma.DefaultSchemaNamer(t, hint))
	for _, container := range []string{"Page", "Feed"} {
		if item, found := strings.CutPrefix(name, container); found {
			return item + container
		}
	}
	return name
}

func (r *route) operation(schemas huma.Registry) *huma.Operation {
	op := &huma.Operation{
		OperationID: r.id, Method: r.method, Path: r.path, Tags: []string{r.tag}, Summary: r.summary, Description: r.about,
		Security: security[r.access], Parameters: r.parameters(), Responses: map[string]*huma.Response{},
	}
	if r.in != nil {
		schema := schemas.Schema(r.in, true, "")
		op.RequestBody = &huma.RequestBody{Required: r.in != reflect.TypeFor[rotation](), Content: content(schemas, schema)}
	}
	answers := r.failures()
	answers[r.status] = http.StatusText(r.status) + "."
	maps.Copy(answers, r.also)
	for status, meaning := range answers {
		response := &huma.Response{Description: meaning}
		if status >= http.StatusBadRequest {
			response.Content = map[string]*huma.MediaType{problemType: {Schema: answerSchema(schemas, reflect.TypeFor[problemDetails]())}}
		} else if r.out != nil {
			response.Content = content(schemas, answerSchema(schemas, r.out))
		}
		if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
			response.Headers = map[string]*huma.Param{"Retry-After": {Description: "Seconds to wait.", Schema: &huma.Schema{Type: huma.TypeInteger}}}
		}
		op.Responses[strconv.Itoa(status)] = response
	}
	return op
}

// failures returns those of the common errors that the route can answer with.
func (r *route) failures() map[int]string {
	possible := maps.Clone(failures)
	for status, impossible := range map[int]bool{
		http.StatusForbidden:             r.access == anyKey,
		http.StatusNotFound:              !strings.Contains(r.path, "{"),
		http.StatusRequestEntityTooLarge: r.in == nil,
		http.StatusTooManyRequests:       r.access == platformKey,
	} {
		if impossible {
			delete(possible, status)
		}
	}
	return possible
}

var pathVariable = regexp.MustCompile(`\{(\w+)\}`)

func (r *route) parameters() (all []*huma.Param) {
	about := map[string]string{"org": "The organisation's ID.", "id": "Its ID.", "email": "The member's address."}
	for _, match := range pathVariable.FindAllStringSubmatch(r.path, -1) {
		all = append(all, &huma.Param{Name: match[1], In: "path", Required: true, Description: about[match[1]], Schema: &huma.Schema{Type: huma.TypeString}})
	}
	for _, p := range r.query {
		schema := &huma.Schema{Type: huma.TypeString, Enum: p.choices}
		switch p.kind {
		case listParameter:
			schema = &huma.Schema{Type: huma.TypeArray, Items: schema}
		case timeParameter:
			schema.Format = "date-time"
		case limitParameter:
			schema = &huma.Schema{Type: huma.TypeInteger, Minimum: new(1.0), Maximum: new(float64(maxLimit)), Default: defaultLimit}
		case textParameter:
		}
		all = append(all, &huma.Param{Name: p.name, In: "query", Description: p.about, Schema: schema})
	}
	return all
}

// answerSchema leaves an answer open to new fields, where a call's body is closed to unknown ones.
func answerSchema(schemas huma.Registry, t reflect.Type) *huma.Schema {
	var open func(*huma.Schema)
	open = func(schema *huma.Schema) {
		if schema = resolve(schemas, cmp.Or(schema.Items, schema)); schema.Properties != nil {
			schema.AdditionalProperties = nil
			for _, property := range schema.Properties {
				open(property)
			}
		}
	}
	schema := schemas.Schema(t, true, "")
	open(schema)
	return schema
}

func resolve(schemas huma.Registry, schema *huma.Schema) *huma.Schema {
	return cmp.Or(schemas.SchemaFromRef(schema.Ref), schema)
}

func content(schemas huma.Registry, schema *huma.Schema) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{jsonType: {Schema: schema, Example: example(schemas, schema)}}
}

// example puts a value together from the examples of the schema's fields. It leaves out an optional field that has none.
func example(schemas huma.Registry, schema *huma.Schema) any {
	switch schema = resolve(schemas, schema); {
	case len(schema.Examples) > 0:
		return schema.Examples[0]
	case schema.Type == huma.TypeArray:
		return []any{example(schemas, schema.Items)}
	case schema.Nullable:
		return nil
	case schema.Format == "date-time":
		return "2027-01-02T10:00:00.000Z"
	case schema.Type != huma.TypeObject:
		return map[string]any{huma.TypeString: "", huma.TypeBoolean: false, huma.TypeInteger: 0}[schema.Type]
	}
	object := map[string]any{}
	for name, property := range schema.Properties {
		if len(property.Examples) > 0 || slices.Contains(schema.Required, name) {
			object[name] = example(schemas, property)
		}
	}
	return object
}
