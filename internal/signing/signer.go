package signing

import (
	"crypto/sha256"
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

// Stamp is what signing adds to a message. With the message it gives all of the signer's headers, at
// a sixth of their size, and so it is what attempts store. Headers that are added later must not be
// shown for earlier stamps.
type Stamp struct {
	Brand    string `db:"brand"`
	SignedAt int64  `db:"signed_at"` // Unix time
	MACs     []byte `db:"macs"`      // for each key, the branded one and the standard one
}

// Header returns the headers that [Signer.Sign] set when it made the stamp.
func (s Stamp) Header(m Message) http.Header {
	header := http.Header{}
	signerOf(s.Brand).write(header, m, s)
	return header
}

// Signer writes the headers of a webhook under one brand. It is safe for concurrent use.
type Signer struct {
	brand     string
	names     []string // canonical, in the order of write's values
	userAgent []string
}

// NewSigner returns a signer whose own headers are named X-<brand>-….
func NewSigner(brand string) (*Signer, error) {
	brand = strings.TrimSpace(brand)
	if !httpguts.ValidHeaderFieldName(brand) || len(brand) > maxBrandLength {
		return nil, fmt.Errorf("%q cannot be part of a header name: use 1 to %d letters, digits or hyphens", brand, maxBrandLength)
	}
	return signerOf(brand), nil
}

func signerOf(brand string) *Signer {
	names := slices.Clone(fixedHeaders)
	for _, suffix := range []string{"Event-Id", "Signature-V2", "Event-Type", "Attempt"} {
		names = append(names, http.CanonicalHeaderKey("X-"+brand+"-"+suffix))
	}
	return &Signer{brand: brand, names: names, userAgent: []string{brand + "-Webhooks/1"}}
}

// room is enough for the longest ID or for two keys' signatures, so that buffers stay on the stack.
const room = 160

// Sign sets the content type, the event's headers and both signatures, and a User-Agent if h has
// none. Each key adds one entry to each signature header; pass the newest first.
//
// The branded signature is over "<t>.<body>", and that of Standard Webhooks over "<id>.<t>.<body>".
func (s *Signer) Sign(h http.Header, m Message, keys []Key, at time.Time) Stamp {
	stamp := Stamp{Brand: s.brand, SignedAt: at.Unix(), MACs: make([]byte, 0, len(keys)*2*sha256.Size)}
	prefix := append(append(make([]byte, 0, room), m.EventID...), '.')
	prefix = append(strconv.AppendInt(prefix, stamp.SignedAt, 10), '.')
	for _, key := range keys {
		macs := key.borrow()
		stamp.MACs = macs.appendSum(stamp.MACs, macs.branded, prefix[len(m.EventID)+1:], m.Body)
		stamp.MACs = macs.appendSum(stamp.MACs, macs.standard, prefix, m.Body)
		key.giveBack(macs)
	}
	s.write(h, m, stamp)
	return stamp
}

// write spells the signatures as "t=<unix>,v1=<hex>…" and as "v1,<base64> …".
func (s *Signer) write(h http.Header, m Message, stamp Stamp) {
	timestamp := strconv.FormatInt(stamp.SignedAt, 10)
	branded, standard := append(append(make([]byte, 0, room), "t="...), timestamp...), make([]byte, 0, room)
	for pair := range slices.Chunk(stamp.MACs, 2*sha256.Size) {
		if len(standard) > 0 {
			standard = append(standard, ' ')
		}
		branded = hex.AppendEncode(append(branded, ",v1="...), pair[:sha256.Size])
		standard = base64.StdEncoding.AppendEncode(append(standard, "v1,"...), pair[sha256.Size:])
	}
	values := []string{
		"application/json", m.EventID, m.EventID, timestamp, string(standard),
		m.EventID, string(branded), m.Type, strconv.Itoa(m.Attempt),
	}
	for i, name := range s.names {
		h[name] = values[i : i+1 : i+1] // One allocation serves all headers.
	}
	if h["User-Agent"] == nil {
		h["User-Agent"] = s.userAgent
	}
}

// Reserved reports whether name is one that an endpoint's custom header may not have.
func (s *Signer) Reserved(name string) bool {
	// Many gateways read an underscore as a hyphen.
	name = strings.ReplaceAll(strings.TrimSpace(name), "_", "-")
	same := func(reserved string) bool { return strings.EqualFold(strings.ReplaceAll(reserved, "_", "-"), name) }
	return slices.ContainsFunc(s.names, same) || slices.ContainsFunc(transportHeaders, same)
}
