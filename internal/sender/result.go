package sender

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	maxKeptBytes     = 4 << 10 // of the head, and of the body
	maxDrainBytes    = 64 << 10
	maxLocationBytes = 512
	maxRetryAfter    = 64
	minConcealed     = 6 // Masking shorter values would garble answers and hide nothing.
	mask             = "***"
)

// Result is the outcome of an attempt: either a Status or a Fault.
// Its strings are short, valid UTF-8 and free of NUL; Head and Body may be any bytes.
type Result struct {
	Status int
	Fault  Fault
	// Error words the fault in English, with nothing from the URL or the receiver in it.
	Error string
	// Head is the status line and the headers, with credentials masked. Like Body, it ends at 4 KiB.
	Head, Body []byte
	// RetryAfter is that header's value. Location is where a 3xx points: absolute, and without
	// credentials or query.
	RetryAfter, Location string
	// Duration lasts until the head came or the attempt failed.
	Duration time.Duration
}

// Delivered reports whether a 2xx came in time.
func (r Result) Delivered() bool { return r.Status >= 200 && r.Status <= 299 }

func describe(response *http.Response, request Request) Result {
	result := Result{Status: response.StatusCode, Head: conceal(formatHead(response), request.Conceal)}
	if values := response.Header["Retry-After"]; len(values) > 0 {
		result.RetryAfter = shortText(values[0], maxRetryAfter)
	}
	if response.StatusCode/100 == 3 {
		location := safeLocation(request.URL, response.Header.Get("Location"))
		result.Location = shortText(string(conceal([]byte(location), request.Conceal)), maxLocationBytes)
	}
	return result
}

// shortText returns a copy, so that a result does not keep a huge header alive.
func shortText(text string, limit int) string {
	return strings.Clone(strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), limit)], "\x00", ""), ""))
}

func safeLocation(base *url.URL, header string) string {
	target, err := base.Parse(header)
	if header == "" || err != nil || target.Host == "" || target.Scheme != "https" && target.Scheme != "http" {
		return ""
	}
	return (&url.URL{Scheme: target.Scheme, Host: target.Host, Path: target.Path, RawPath: target.RawPath}).String()
}

func formatHead(response *http.Response) []byte {
	names := make([]string, 0, 32)
	for name := range response.Header {
		names = append(names, name)
	}
	slices.Sort(names)

	head := make([]byte, 0, 128) // A buffer of the full size would make each attempt's stack grow.
	write := func(parts ...string) {
		for _, part := range parts {
			head = append(head, part[:min(len(part), maxKeptBytes-len(head))]...)
		}
	}
	write(response.Proto, " ", response.Status, "\r\n")
	for _, name := range names {
		for _, value := range response.Header[name] {
			if sensitive(name, value) {
				value = mask
			}
			write(name, ": ", value, "\r\n")
		}
	}
	return head
}

var sensitiveWords = []string{"cookie", "auth", "token", "secret", "key", "session", "password", "credential", "jwt"}

func sensitive(name, value string) bool {
	switch name {
	case "Date", "Content-Length", "Content-Type", // the usual ones, decided without allocating
		"Www-Authenticate", "Proxy-Authenticate": // challenges, which explain a 401 or 407
		return false
	case "Location":
		return strings.Contains(value, "@")
	}
	name = strings.ToLower(name)
	return slices.ContainsFunc(sensitiveWords, func(word string) bool { return strings.Contains(name, word) })
}

// readBody keeps the body's start, and reads on a little so that the connection can be reused.
// Errors do not matter: the status has already decided the attempt.
func readBody(response *http.Response) []byte {
	var body []byte
	if length := response.ContentLength; length > 0 {
		body = make([]byte, min(length, maxKeptBytes))
		n, _ := io.ReadFull(response.Body, body)
		body = body[:n]
	} else {
		body, _ = io.ReadAll(io.LimitReader(response.Body, maxKeptBytes))
	}
	if len(body) == maxKeptBytes && response.ContentLength <= maxDrainBytes {
		_, _ = io.CopyN(io.Discard, response.Body, maxDrainBytes)
	}
	return body
}

// conceal masks the values, and in a text that was cut short also the start of one at its end.
func conceal(text []byte, values []string) []byte {
	wasCut := len(text) == maxKeptBytes
	for _, value := range values {
		if len(value) >= minConcealed && bytes.Contains(text, []byte(value)) {
			text = bytes.ReplaceAll(text, []byte(value), []byte(mask))
		}
		for n := len(value) - 1; wasCut && n >= minConcealed; n-- {
			if bytes.HasSuffix(text, []byte(value[:n])) {
				text = append(text[:len(text)-n], mask...)
				break
			}
		}
	}
	return text
}
