package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/sender"
	"github.com/kurier/kurier/internal/signing"
)

const listenEvent = `{"id":"evt_1","type":"kyc.request.approved","org_id":"acme","data":{}}`

func parseListen(t *testing.T, args ...string) *listenCommand {
	t.Helper()
	var command listenCommand
	_, err := kong.Must(&command).Parse(args)
	require.NoError(t, err)
	return &command
}

func sendToListen(t *testing.T, address string, secret signing.Secret, body string) sender.Result {
	t.Helper()
	signer, err := signing.NewSigner("Acme")
	require.NoError(t, err)
	target, err := url.Parse(address)
	require.NoError(t, err)
	request := sender.Request{URL: target, Header: http.Header{}, Body: []byte(body)}
	signer.Sign(request.Header, signing.Message{EventID: "evt_1", Attempt: 2, Body: request.Body}, []signing.Key{secret.Key()}, time.Now())
	s := sender.New(sender.Config{Guard: sender.NewGuard([]netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")})})
	defer s.Close()
	return s.Send(t.Context(), request)
}

// playListen sends the bodies to a listener with the given flags, and returns the results and its output.
func playListen(t *testing.T, args []string, secret signing.Secret, bodies ...string) ([]sender.Result, string) {
	t.Helper()
	var out strings.Builder
	handler, err := parseListen(t, args...).handler(&out)
	require.NoError(t, err)
	server := httptest.NewServer(handler)
	var results []sender.Result
	for _, body := range bodies {
		results = append(results, sendToListen(t, server.URL, secret, body))
	}
	server.Close()
	return results, out.String()
}

func TestListenVerifiesAndMarksDuplicates(t *testing.T) {
	t.Parallel()
	secret := signing.NewSecret()
	args := []string{"--secret", string(signing.NewSecret()), "--secret", string(secret)}
	results, out := playListen(t, args, secret, listenEvent, listenEvent)
	assert.True(t, results[0].Delivered() && results[1].Delivered())
	assert.Contains(t, out, "kyc.request.approved  evt_1  attempt 2  verified  → 200\n  "+listenEvent+"\n")
	assert.Contains(t, out, "verified  DUPLICATE  → 200\n")

	results, out = playListen(t, args, signing.NewSecret(), listenEvent)
	assert.Equal(t, 401, results[0].Status)
	assert.Contains(t, out, "refused: the signature matches no secret")
	assert.NotContains(t, out, "evt_1")
}

func TestListenPlaysABadEndpoint(t *testing.T) {
	t.Parallel()
	results, out := playListen(t, strings.Fields("--status 429 --retry-after 120 --delay 50ms --times 1"), signing.NewSecret(), listenEvent, listenEvent)
	assert.Equal(t, 429, results[0].Status)
	assert.Equal(t, "120", results[0].RetryAfter)
	assert.GreaterOrEqual(t, results[0].Duration, 50*time.Millisecond)
	assert.True(t, results[1].Delivered())
	assert.Contains(t, out, "NOT VERIFIED  → 429 with Retry-After: 120 after 50ms")
	assert.NotContains(t, out, "DUPLICATE", "a refused event was not processed")

	results, out = playListen(t, strings.Fields("--drop --times 1"), signing.NewSecret(), listenEvent, listenEvent)
	assert.Equal(t, sender.FaultConnection, results[0].Fault)
	assert.True(t, results[1].Delivered())
	assert.Regexp(t, `(?s)connection dropped.*DUPLICATE`, out)
}

func TestListenPrintsNoControlCharacters(t *testing.T) {
	t.Parallel()
	_, out := playListen(t, nil, signing.NewSecret(), `{"id":"a\u001b[2J\nfake",`+"\r\n\"data\":\"é\u009b\u202e\x7f\x9b\"}")
	assert.Contains(t, out, `a\u001b[2J fake`)
	assert.Contains(t, out, `é\u009b\u202e\u007f`+"\ufffd")
	assert.Equal(t, 2, strings.Count(out, "\n"))
}

func TestListenNamesABadFlag(t *testing.T) {
	t.Parallel()
	for _, arg := range []string{"--status=101", "--delay=-1s", "--times=-1", "--retry-after=1\n2", "--retry-after=120", "--secret=hunter2", "--address=nowhere"} {
		err := parseListen(t, "--address=127.0.0.1:0", arg).run(t.Context(), io.Discard)
		flag, _, _ := strings.Cut(arg, "=")
		require.ErrorContains(t, err, flag+": ")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestListenServesUntilItIsStopped(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	output, out := io.Pipe()
	defer out.Close()
	command, ended := parseListen(t, "--address", "127.0.0.1:0"), make(chan error)
	go func() { ended <- command.run(ctx, out) }()
	greeting, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	go func() { _, _ = io.Copy(io.Discard, output) }()

	address := strings.TrimSpace(strings.TrimPrefix(greeting, "Listening for webhooks on "))
	assert.True(t, sendToListen(t, address, signing.NewSecret(), listenEvent).Delivered())
	stop()
	assert.NoError(t, <-ended)
}
