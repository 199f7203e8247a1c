package demo

import (
	"fmt"
	"net/http"
)

// requestsAtStart are decided before the visitor arrives, so that the log is never empty.
const requestsAtStart = 8

// stage is a status that a request takes, with the reason if it is a decision.
type stage struct{ status, reason string }

// outcomes are the ways in which a request goes on from "processing".
var outcomes = [][]stage{
	{{"approved", "all_checks_passed"}},
	{{"review", ""}, {"approved", "manual_review_passed"}},
	{{"rejected", "document_expired"}},
	{{"approved", "all_checks_passed"}},
	{{"resubmission_required", "photo_blurred"}, {"processing", ""}, {"approved", "all_checks_passed"}},
	{{"approved", "all_checks_passed"}},
	{{"review", ""}, {"rejected", "selfie_mismatch"}},
}

// Applicants have the placeholder names of specimen documents.
var applicants = map[org][]string{
	acme:       {"Jane Specimen", "John Sample", "Alex Example", "Sam Placeholder", "Pat Testcase"},
	musterbank: {"Erika Mustermann", "Max Mustermann", "Berta Beispiel"},
}

var documents = []string{"passport", "id_card", "driving_licence"}

// journey returns the calls that the platform makes over the life of the request with the given number.
func journey(number int) []apiCall {
	customer := acme
	if number%4 == 3 {
		customer = musterbank
	}
	id, document := fmt.Sprintf("req_%d", 1001+number), documents[number%len(documents)]
	metadata := object{"applicant": applicants[customer][number%len(applicants[customer])], "customer_reference": fmt.Sprintf("DEMO-%05d", number+1)}
	set := func(s stage) apiCall {
		body := object{"status": s.status, "metadata": metadata}
		if s.reason != "" {
			body["decision"] = object{"reason": s.reason, "document": document}
		}
		return apiCall{http.MethodPut, "/orgs/" + customer.id + "/kyc/requests/" + id, body}
	}
	upload := object{"type": "document.uploaded", "request_id": id, "data": object{"document": document, "number": "SPECIMEN", "pages": 2}}
	calls := []apiCall{set(stage{status: "pending"}), {http.MethodPost, "/orgs/" + customer.id + "/events", upload}, set(stage{status: "processing"})}
	for _, s := range outcomes[number%len(outcomes)] {
		calls = append(calls, set(s))
	}
	return calls
}
