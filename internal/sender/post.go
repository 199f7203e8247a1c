package sender

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// In a burst, one request can meet a refusal and a GOAWAY on each of several new connections.
const maxResends = 16

// roundTrip goes to the transport directly, which knows nothing of redirects and cookies.
// It sends again only what the receiver cannot have processed.
func (s *Sender) roundTrip(ctx context.Context, request Request) (*http.Response, error) {
	for resends := 0; ; resends++ {
		post := http.Request{
			Method: http.MethodPost, URL: request.URL, Header: request.Header,
			Body: newBody(request.Body), ContentLength: int64(len(request.Body)),
		}
		// With GetBody, HTTP/1 repeats a request of which it wrote nothing. But HTTP/2, which only
		// TLS can lead to, would also repeat one that the receiver read and then reset.
		if request.URL.Scheme == "http" {
			body := request.Body
			post.GetBody = func() (io.ReadCloser, error) { return newBody(body), nil }
		}
		response, err := s.transport.RoundTrip(post.WithContext(ctx))
		if err == nil && response.StatusCode < http.StatusContinue { // The transport lets "000" pass.
			_ = response.Body.Close()
			return nil, errNotHTTP
		}
		if err == nil || resends == maxResends || !unprocessed(err) {
			return response, err
		}
	}
}

func newBody(body []byte) io.ReadCloser {
	if len(body) == 0 {
		return http.NoBody
	}
	return io.NopCloser(bytes.NewReader(body))
}

// unprocessedErrors begin the errors of net/http, none of them exported, that prove a request
// unprocessed. Should a text change, the attempt fails and is retried on schedule.
var unprocessedErrors = []string{
	"http: server closed idle connection", // closed before the request was handed to it
	"readLoopPeekFailLocked: read ",       // reset, likewise
	"net/http: cannot rewind body",        // the transport itself wanted to try another connection
	"http2: Transport: cannot retry err [http2: Transport received Server's graceful shutdown GOAWAY]",
}

func unprocessed(err error) bool {
	text := err.Error()
	if strings.HasPrefix(text, "http2: Transport: cannot retry err [stream error") {
		return strings.Contains(text, "REFUSED_STREAM")
	}
	return slices.ContainsFunc(unprocessedErrors, func(start string) bool { return strings.HasPrefix(text, start) })
}

// withURLCredentials turns the URL's user and password into Basic authentication, unless the header authorises.
func (r Request) withURLCredentials() Request {
	user := r.URL.User
	if user == nil || r.Header["Authorization"] != nil {
		return r
	}
	token := basicToken(user)
	password, _ := user.Password()
	return r.authorized("Basic "+token, token, cmp.Or(password, user.Username()))
}

// authorized returns a copy with the Authorization header, whose secrets are masked in the answer.
func (r Request) authorized(authorization string, secrets ...string) Request {
	header := make(http.Header, len(r.Header)+1)
	maps.Copy(header, r.Header)
	header.Set("Authorization", authorization)
	r.Header, r.Conceal = header, slices.Concat(secrets, r.Conceal)
	return r
}

func basicToken(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}
