package signing

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const maxBrandLength = 40

// fixedHeaders are those that Sign sets under any brand, in the order of its values.
var fixedHeaders = []string{"Content-Type", "X-Kyc-Event-Id", "Webhook-Id", "Webhook-Timestamp", "Webhook-Signature"}

// transportHeaders govern how a request travels or how its body is read. An idempotency key is
// among them because a fixed one would make a receiver drop every event but the first, and would
// let net/http repeat a request unasked.
var transportHeaders = []string{
	"Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Expect", "Host",
	"Http2-Settings", "Idempotency-Key", "Keep-Alive", "Proxy-Authorization", "Proxy-Connection",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade", "X-Idempotency-Key",
}

// Message is what one attempt sends.
type Message struct {
	EventID, Type string
	Attempt       int // from 1
	Body          []byte
}

// Signer writes the headers of a webhook under one brand. It is safe for concurrent use.
type Signer struct {
	names     []string // canonical, in the order of Sign's values
	userAgent []string
}

// NewSigner returns a signer whose own headers are named X-<brand>-….
func NewSigner(brand string) (*Signer, error) {
	brand = strings.TrimSpace(brand)
	if !httpguts.ValidHeaderFieldName(brand) || len(brand) > maxBrandLength {
		return nil, fmt.Errorf("%q cannot be part of a header name: use 1 to %d letters, digits or hyphens", brand, maxBrandLength)
	}
	names := slices.Clone(fixedHeaders)
	for _, suffix := range []string{"Event-Id", "Signature-V2", "Event-Type", "Attempt"} {
		names = append(names, http.CanonicalHeaderKey("X-"+brand+"-"+suffix))
	}
	return &Signer{names: names, userAgent: []string{brand + "-Webhooks/1"}}, nil
}

// Sign sets the content type, the event's headers and both signatures, and a User-Agent if h has
// none. Each key adds one entry to each signature header; pass the newest first.
func (s *Signer) Sign(h http.Header, m Message, keys []Key, at time.Time) {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	branded, standard := signatures(m, keys, timestamp)
	values := []string{
		"application/json", m.EventID, m.EventID, timestamp, standard,
		m.EventID, branded, m.Type, strconv.Itoa(m.Attempt),
	}
	for i, name := range s.names {
		h[name] = values[i : i+1 : i+1] // One allocation serves all headers.
	}
	if h["User-Agent"] == nil {
		h["User-Agent"] = s.userAgent
	}
}

// signatures returns "t=<unix>,v1=<hex>…" over "<t>.<body>", and the Standard Webhooks list
// "v1,<base64> …" over "<id>.<t>.<body>".
func signatures(m Message, keys []Key, timestamp string) (string, string) {
	const room = 160 // for the longest ID or two keys, so that the buffers stay on the stack
	prefix := append(append(make([]byte, 0, room), m.EventID...), '.')
	prefix = append(append(prefix, timestamp...), '.')
	branded := append(append(make([]byte, 0, room), "t="...), timestamp...)
	standard := make([]byte, 0, room)
	for i, key := range keys {
		if i > 0 {
			standard = append(standard, ' ')
		}
		macs := key.borrow()
		branded = hex.AppendEncode(append(branded, ",v1="...), macs.sum(macs.branded, prefix[len(m.EventID)+1:], m.Body))
		standard = base64.StdEncoding.AppendEncode(append(standard, "v1,"...), macs.sum(macs.standard, prefix, m.Body))
		key.giveBack(macs)
	}
	return string(branded), string(standard)
}

// Reserved reports whether name is one that an endpoint's custom header may not have.
func (s *Signer) Reserved(name string) bool {
	// Many gateways read an underscore as a hyphen.
	name = strings.ReplaceAll(strings.TrimSpace(name), "_", "-")
	same := func(reserved string) bool { return strings.EqualFold(strings.ReplaceAll(reserved, "_", "-"), name) }
	return slices.ContainsFunc(s.names, same) || slices.ContainsFunc(transportHeaders, same)
}
