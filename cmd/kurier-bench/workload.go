package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
)

const eventType = "document.checked"

// workload describes who publishes what to whom. Its zero value is 100 organisations with one
// prompt endpoint each, and events of 1 KiB, one a call.
type workload struct {
	prefix          string // of the organisations' IDs
	orgs            int
	endpoints       int  // of each organisation
	typePerEndpoint bool // each event goes to one of them, not to all
	skewed          bool // half of the events are one organisation's
	receiver        func(org int) string
	payloadBytes    int
	batch           int
	statusChanges   bool
}

func (w workload) orgCount() int { return cmp.Or(w.orgs, 100) }

func (w workload) orgName(org int) string { return w.prefix + "org" + strconv.Itoa(org) }

func (w workload) orgOf(call int) string {
	if w.skewed && call%2 == 0 {
		return w.orgName(0)
	}
	return w.orgName(call % w.orgCount())
}

func (w workload) copies() int {
	if w.typePerEndpoint {
		return 1
	}
	return max(w.endpoints, 1)
}

// payloads returns a function that appends an event's data: an object of many small fields, with
// values that do not compress away.
func (w workload) payloads() func(to []byte, number int) []byte {
	const head = len(`{"ref":"bench-0000000"}`)
	random, fields := rand.New(rand.NewPCG(1, 2)), []byte(nil) //nolint:gosec // The same bytes in every run.
	for i := 0; len(fields) < cmp.Or(w.payloadBytes, 1024)-head; i++ {
		fields = fmt.Appendf(fields, `,"field_%d":"%016x%016x"`, i, random.Uint64(), random.Uint64())
	}
	return func(to []byte, number int) []byte {
		to = strconv.AppendInt(append(to, `{"ref":"`+numberPrefix...), int64(number), 10)
		return append(append(append(to, '"'), fields...), '}')
	}
}

// sender is anything that takes events and delivers them to the sink.
type sender struct {
	method          string
	header          http.Header
	perCall, copies int
	// request returns the URL and body of the call whose first event has the number.
	request func(number int) (url string, body []byte)
	// arrives, if set, is false for events whose receivers hang. Those count as unanswered.
	arrives    func(number int) bool
	unanswered int
}

var apiHeader = http.Header{"Authorization": {"Bearer " + platformKey}, "Content-Type": {"application/json"}}

// publishing returns the sender that publishes the workload through Kurier's API at the URL.
func publishing(base string, w workload) *sender {
	payload, size := w.payloads(), cmp.Or(w.payloadBytes, 1024)+160
	s := &sender{method: http.MethodPost, header: apiHeader, perCall: max(w.batch, 1), copies: w.copies()}
	event := func(to []byte, number int) []byte {
		to = append(to, `{"type":"`+eventType...)
		if w.typePerEndpoint {
			to = strconv.AppendInt(to, int64(number/w.orgCount()%w.endpoints), 10)
		}
		return append(payload(append(to, `","data":`...), number), '}')
	}
	orgURL := func(call int) string { return base + "/api/v1/orgs/" + w.orgOf(call) }
	switch {
	case w.statusChanges:
		// Each request is made, and then changes status twice while others come between.
		const between = 1000
		s.method = http.MethodPut
		s.request = func(number int) (string, []byte) {
			request, status := number/(3*between)*between+number%between, []string{"pending", "review", "approved"}[number/between%3]
			body := append(make([]byte, 0, size), `{"status":"`+status+`","decision":`...)
			return orgURL(request) + "/kyc/requests/req_" + strconv.Itoa(request), append(payload(body, number), '}')
		}
	case w.batch > 0:
		s.request = func(number int) (string, []byte) {
			body := append(make([]byte, 0, size*w.batch), `{"events":[`...)
			for i := range w.batch {
				body = append(event(body, number+i), ',')
			}
			return orgURL(number/w.batch) + "/events/batch", append(body[:len(body)-1], "]}"...)
		}
	default:
		s.request = func(number int) (string, []byte) {
			return orgURL(number) + "/events", event(make([]byte, 0, size), number)
		}
	}
	return s
}
