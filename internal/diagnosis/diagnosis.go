// Package diagnosis explains a failed attempt in plain words, for pages and emails alike.
package diagnosis

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/sender"
)

// Diagnosis is the likely cause of a failure. Equal ones read the same.
type Diagnosis struct {
	kind     string // names its texts
	location string
}

var byStatus = map[int]string{
	http.StatusBadRequest:            "rejected",
	http.StatusUnprocessableEntity:   "rejected",
	http.StatusUnauthorized:          "authentication",
	http.StatusForbidden:             "authentication",
	http.StatusProxyAuthRequired:     "authentication",
	http.StatusNotFound:              "not_found",
	http.StatusMethodNotAllowed:      "method",
	http.StatusRequestTimeout:        "slow_upstream",
	http.StatusGone:                  "gone",
	http.StatusRequestEntityTooLarge: "too_large",
	http.StatusUnsupportedMediaType:  "media_type",
	http.StatusTooManyRequests:       "rate_limited",
	http.StatusBadGateway:            "unavailable",
	http.StatusServiceUnavailable:    "unavailable",
	http.StatusGatewayTimeout:        "slow_upstream",
}

// Of explains an outcome. It returns false for a success, and if there was no attempt.
func Of(outcome delivery.Outcome) (Diagnosis, bool) {
	if kind, known := byStatus[outcome.StatusCode]; known {
		return Diagnosis{kind: kind}, true
	}
	switch class := outcome.Class(); {
	case class == delivery.Class2xx, class == delivery.ClassNone:
		return Diagnosis{}, false
	case class == delivery.Class3xx && outcome.Location != "":
		return Diagnosis{kind: "redirect", location: outcome.Location}, true
	case class == delivery.Class3xx:
		return Diagnosis{kind: "redirect_nowhere"}, true
	case class == delivery.Class4xx:
		return Diagnosis{kind: "client_error"}, true
	case class == delivery.Class5xx:
		return Diagnosis{kind: "server_error"}, true
	default:
		return Diagnosis{kind: faultKind(outcome)}, true
	}
}

// faultKind takes a 1xx that ended the exchange for an answer that is not HTTP.
func faultKind(outcome delivery.Outcome) string {
	if outcome.Fault == "" {
		return string(sender.FaultProtocol)
	}
	return string(outcome.Fault)
}

// Cause says what went wrong.
func (d Diagnosis) Cause(lang i18n.Language) string {
	return lang.T("diagnosis."+d.kind+".cause", "Location", d.location)
}

// Fix says what to do about it.
func (d Diagnosis) Fix(lang i18n.Language) string { return lang.T("diagnosis." + d.kind + ".fix") }

// Result returns a short label such as "503 Service Unavailable" or "Timed out".
func Result(lang i18n.Language, outcome delivery.Outcome) string {
	switch {
	case outcome.StatusCode != 0:
		return strings.TrimSpace(strconv.Itoa(outcome.StatusCode) + " " + http.StatusText(outcome.StatusCode))
	case outcome.Class() == delivery.ClassNone:
		return lang.T("diagnosis.no_attempt")
	default:
		return lang.T("diagnosis." + faultKind(outcome) + ".result")
	}
}
