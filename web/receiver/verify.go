package receiver

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The defaults of a [Verifier].
const (
	DefaultTolerance = 5 * time.Minute
	DefaultMaxBody   = 1 << 20
	DefaultHeader    = "X-Certivant-Signature-V2"
)

// The reasons to refuse a webhook. [Status] gives the answer to each.
var (
	ErrMethod    = errors.New("a webhook is a POST")
	ErrTooLarge  = errors.New("the body is too large")
	ErrUnsigned  = errors.New("the request has no signature")
	ErrSignature = errors.New("the signature matches no secret")
	ErrTimestamp = errors.New("the signature is right, but too old or from the future; check the clocks")
	ErrMalformed = errors.New("the body is not an event")
	ErrNoSecret  = errors.New("the receiver has no secret set")
)

// Verifier checks that a request is a fresh webhook signed with one of its secrets. It accepts
// either of Kurier's signatures, and compares in constant time. Only Secrets is required.
type Verifier struct {
	// Secrets holds the endpoint's secret, and during a rotation also the other one. Empty
	// strings, as from an unset variable, never match.
	Secrets []string
	// Tolerance is how far the time of signing may be from now. Each retry is signed afresh.
	Tolerance time.Duration
	// MaxBody is the largest body to read, in bytes.
	MaxBody int64
	// Header names the "t=…,v1=…" signature. Kurier also sends the Standard Webhooks one, so this
	// matters only for other senders.
	Header string
	// Key gives IDs to the events of a sender that has none; see [KeyFromFields].
	Key KeyFunc
	// Check replaces the signature check, for a sender that signs in another way.
	Check func(header http.Header, body []byte) error
	// Now replaces the clock in tests.
	Now func() time.Time
}

// Read reads the request's body, verifies it and parses the event.
func (v Verifier) Read(r *http.Request) (Event, error) {
	if r.Method != http.MethodPost {
		return Event{}, ErrMethod
	}
	limit := cmp.Or(v.MaxBody, DefaultMaxBody)
	if r.ContentLength > limit {
		return Event{}, ErrTooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, limit))
	if tooLarge := new(http.MaxBytesError); errors.As(err, &tooLarge) {
		return Event{}, ErrTooLarge
	}
	if err != nil {
		return Event{}, fmt.Errorf("%w: it was cut short", ErrMalformed)
	}
	if err := v.Verify(r.Header, body); err != nil {
		return Event{}, err
	}
	return parse(body, v.Key)
}

// Verify checks the signature over body, which must be the bytes as they arrived.
func (v Verifier) Verify(header http.Header, body []byte) error {
	if v.Check != nil {
		if err := v.Check(header, body); err != nil {
			return fmt.Errorf("%w: %w", ErrSignature, err)
		}
		return nil
	}
	if v.lacksSecret() {
		return ErrNoSecret
	}
	refusal := ErrUnsigned
	for _, s := range []signature{standardSignature(header), brandedSignature(header.Get(cmp.Or(v.Header, DefaultHeader)))} {
		switch {
		case len(s.digests) == 0:
		case !slices.ContainsFunc(v.Secrets, func(secret string) bool { return s.matches(secret, body) }):
			refusal = ErrSignature
		case !v.fresh(s.timestamp):
			return ErrTimestamp
		default:
			return nil
		}
	}
	return refusal
}

func (v Verifier) lacksSecret() bool {
	return v.Check == nil && strings.TrimSpace(strings.Join(v.Secrets, "")) == ""
}

func (v Verifier) fresh(timestamp string) bool {
	now := time.Now
	if v.Now != nil {
		now = v.Now
	}
	seconds, err := strconv.ParseInt(timestamp, 10, 40) // Longer ones would overflow a time.
	return err == nil && now().Sub(time.Unix(seconds, 0)).Abs() <= cmp.Or(v.Tolerance, DefaultTolerance)
}

// signature is what one scheme's headers claim: that a digest is the HMAC of prefix and body.
type signature struct {
	timestamp, prefix string
	digests           [][]byte
	key               func(secret string) []byte
}

func (s signature) matches(secret string, body []byte) bool {
	key := s.key(strings.TrimSpace(secret))
	if len(key) == 0 {
		return false // Anyone can sign with the empty key.
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(s.prefix))
	mac.Write(body)
	expected := mac.Sum(nil)
	return slices.ContainsFunc(s.digests, func(digest []byte) bool { return hmac.Equal(digest, expected) })
}

func brandedSignature(header string) signature {
	s := signature{key: func(secret string) []byte { return []byte(secret) }}
	for item := range strings.SplitSeq(header, ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(item), "="); name {
		case "t":
			s.timestamp, s.prefix = value, value+"."
		case "v1":
			if digest, err := hex.DecodeString(value); err == nil {
				s.digests = append(s.digests, digest)
			}
		}
	}
	return s
}

func standardSignature(header http.Header) signature {
	s := signature{timestamp: header.Get("Webhook-Timestamp"), key: func(secret string) []byte {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		if err != nil {
			return nil
		}
		return key
	}}
	s.prefix = header.Get("Webhook-Id") + "." + s.timestamp + "."
	for item := range strings.FieldsSeq(header.Get("Webhook-Signature")) {
		value, isV1 := strings.CutPrefix(item, "v1,")
		if digest, err := base64.StdEncoding.DecodeString(value); isV1 && err == nil {
			s.digests = append(s.digests, digest)
		}
	}
	return s
}

var statuses = map[error]int{
	ErrMethod:    http.StatusMethodNotAllowed,
	ErrTooLarge:  http.StatusRequestEntityTooLarge,
	ErrUnsigned:  http.StatusUnauthorized,
	ErrSignature: http.StatusUnauthorized,
	ErrTimestamp: http.StatusUnauthorized,
	ErrMalformed: http.StatusBadRequest,
}

// Status returns the HTTP status that answers an error of [Verifier.Read].
func Status(err error) int {
	for reason, status := range statuses {
		if errors.Is(err, reason) {
			return status
		}
	}
	return http.StatusInternalServerError
}

// accept returns the request's event, or answers why not. Kurier's delivery log shows the answer.
func (v Verifier) accept(w http.ResponseWriter, r *http.Request) (Event, bool) {
	event, err := v.Read(r)
	switch {
	case err == nil:
		return event, true
	case errors.Is(err, ErrMethod):
		w.Header().Set("Allow", http.MethodPost)
	case errors.Is(err, ErrSignature):
		err = ErrSignature // The error of a custom check may name the expected signature.
	}
	http.Error(w, err.Error(), Status(err))
	return Event{}, false
}
