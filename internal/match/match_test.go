package match_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/match"
)

func judge(t *testing.T, source, data string) match.Verdict {
	t.Helper()
	source, err := match.Clean(source)
	require.NoError(t, err, source)
	filter, err := match.Compile(source)
	require.NoError(t, err)
	return filter.Judge(&match.Subject{ID: "e1", Type: "check.done", RequestID: "req_1", Data: []byte(data)})
}

func TestVerdicts(t *testing.T) {
	t.Parallel()
	const data = `{"country":"DE","score":7,"checks":[{"ok":true},{"ok":false}],"none":null}`
	for source, want := range map[string]match.Verdict{
		``:                          match.Matched,
		`data.country == “DE”`:      match.Matched,
		`data.score in [6, 7]`:      match.Matched,
		`any(data.checks, not .ok)`: match.Matched,
		`all(data.checks, .ok)`:     match.Skipped,
		`data.none.deep.er == "x"`:  match.Skipped,
		`data?.a.b != "x"`:          match.Matched,
		`(data.a.b ?? 0) > 5`:       match.Skipped,
		`any(data.a.checks ?? [], .result == "failed")`: match.Skipped,
		`data.missing > 5`: match.Failed,
		`data.country > 5`: match.Failed,
		`data.country`:     match.Failed,
		`type startsWith "check." && request_id == "req_1" && lower(data.country) == "de"`: match.Matched,
	} {
		assert.Equal(t, want, judge(t, source, data), source)
	}
	assert.Equal(t, match.Failed, judge(t, `data.n == 1`, `{"n":1e999}`))
	large := `{"list":[` + strings.Repeat("0,", 125_000) + `0]}`
	assert.Equal(t, match.TooCostly, judge(t, `any(data.list, # == 1)`, large))
	assert.Equal(t, match.Skipped, judge(t, `data.n == 1`, large))
}

func TestRefusalsSayWhere(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		"data.a == 1 &&\n  payload.b":   "Line 2, column 3",
		`data.a = 1`:                    "column 8",
		`1 in 1..99999999`:              "column 7",
		`data.a matches "x"`:            "column 8",
		`any(data.a, # in data.b)`:      "column 18",
		`any(data.a, any(.b, # == 1))`:  "only its element",
		`repeat("x", 999999) == ""`:     "only these functions",
		`let a = data; a == a`:          "Line 1",
		`"yes"`:                         "true or false",
		strings.Repeat("1+", 300) + "1": "Line 1",
		"data.a == '\x00'":              "filter:",
	} {
		_, err := match.Clean(source)
		assert.ErrorContains(t, err, want, source)
	}
}
