package api

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/static"
)

var (
	//go:embed reference.html
	referenceHTML string
	//go:embed reference.css
	referenceCSS string
)

// serveDescription adds the OpenAPI document and the page made from it. Neither needs a key, and
// each is made when it is first asked for.
func serveDescription(mux *http.ServeMux, a *app.App) {
	styleHash := sha256.Sum256([]byte(referenceCSS))
	policy := "default-src 'none'; img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
		"style-src 'self' 'sha256-" + base64.StdEncoding.EncodeToString(styleHash[:]) + "'"
	serve := func(path, contentType string, render func(*huma.OpenAPI) ([]byte, error)) {
		rendered := sync.OnceValues(func() ([]byte, error) { return render(describe(a)) })
		mux.HandleFunc("GET "+prefix+path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", policy)
			if body, err := rendered(); err != nil {
				fail(w, r, err)
			} else {
				write(w, http.StatusOK, contentType, body)
			}
		})
	}
	serve("/openapi.json", jsonType, (*huma.OpenAPI).MarshalJSON)
	serve("/docs", "text/html; charset=utf-8", renderReference)
}

type referenceField struct {
	Name, Type, About string
	Required          bool
}

type referenceBody struct {
	Fields  []referenceField
	Example string
}

type referenceOperation struct {
	*huma.Operation
	Keys          string
	Inputs        []referenceField
	Sent, Answer  *referenceBody
	OtherStatuses map[string]string
}

func renderReference(document *huma.OpenAPI) ([]byte, error) {
	var operations []*huma.Operation
	for _, r := range routes() {
		item := document.Paths[r.path]
		operations = append(operations, map[string]*huma.Operation{
			http.MethodGet: item.Get, http.MethodPost: item.Post, http.MethodPut: item.Put, http.MethodPatch: item.Patch, http.MethodDelete: item.Delete,
		}[r.method])
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(document.Webhooks))) {
		operations = append(operations, document.Webhooks[name].Post)
	}
	schemas, byTag := document.Components.Schemas, map[string][]referenceOperation{}
	for _, op := range operations {
		byTag[op.Tags[0]] = append(byTag[op.Tags[0]], explainOperation(schemas, op))
	}
	page, err := template.New("reference").Funcs(template.FuncMap{"asset": static.URL}).Parse(referenceHTML)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = page.Execute(&out, map[string]any{
		"API": document, "Operations": byTag, "Failures": failures, "Style": template.CSS(referenceCSS), //nolint:gosec // It is embedded.
		"Problem": explainBody(schemas, content(schemas, schemas.Map()["ProblemDetails"])),
	})
	return out.Bytes(), err
}

func explainOperation(schemas huma.Registry, op *huma.Operation) referenceOperation {
	shown := referenceOperation{Operation: op, OtherStatuses: map[string]string{}}
	var keys []string
	for _, requirement := range op.Security {
		for scheme, scopes := range requirement {
			keys = append(keys, strings.Join(append([]string{strings.Replace(scheme, "Key", " key", 1)}, scopes...), " with "))
		}
	}
	shown.Keys = strings.Join(keys, " or ")
	for _, p := range op.Parameters {
		if p.In != "path" {
			shown.Inputs = append(shown.Inputs, referenceField{Name: p.Name, Type: typeText(schemas, p.Schema), About: p.Description})
		}
	}
	if op.RequestBody != nil {
		shown.Sent = explainBody(schemas, op.RequestBody.Content)
	}
	for status, response := range op.Responses {
		shown.Answer = cmp.Or(shown.Answer, explainBody(schemas, response.Content))
		if !slices.Contains(slices.Collect(maps.Values(failures)), response.Description) {
			shown.OtherStatuses[status] = response.Description
		}
	}
	return shown
}

func explainBody(schemas huma.Registry, content map[string]*huma.MediaType) *referenceBody {
	media := content[jsonType]
	if media == nil {
		return nil
	}
	sample := media.Example
	if len(media.Examples) > 0 {
		sample = media.Examples[slices.Min(slices.Collect(maps.Keys(media.Examples)))].Value
	}
	text, _ := json.MarshalIndent(sample, "", "  ") // Examples are made of JSON's own values.
	return &referenceBody{Fields: explainFields(schemas, media.Schema, ""), Example: string(text)}
}

// explainFields lists an object's fields, the required ones first, each followed by those inside it.
func explainFields(schemas huma.Registry, schema *huma.Schema, prefix string) (fields []referenceField) {
	if schema.Items != nil {
		schema, prefix = schema.Items, strings.TrimSuffix(prefix, ".")+"[]."
	}
	schema = resolve(schemas, schema)
	optional := slices.DeleteFunc(slices.Sorted(maps.Keys(schema.Properties)), func(name string) bool { return slices.Contains(schema.Required, name) })
	for i, name := range slices.Concat(schema.Required, optional) {
		property := schema.Properties[name]
		fields = append(fields, referenceField{Name: prefix + name, Type: typeText(schemas, property), About: property.Description, Required: i < len(schema.Required)})
		fields = append(fields, explainFields(schemas, property, prefix+name+".")...)
	}
	return fields
}

func typeText(schemas huma.Registry, schema *huma.Schema) string {
	switch schema = resolve(schemas, schema); {
	case schema.Items != nil:
		return "list of " + typeText(schemas, schema.Items)
	case len(schema.Enum) > 0:
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(schema.Enum), "[]"), " ", " | ")
	}
	text := cmp.Or(schema.Type, "any JSON")
	if schema.Format == "date-time" {
		text = "time"
	}
	if schema.Nullable {
		text += " or null"
	}
	return text
}
