package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/kurier/kurier/internal/periodic"
	"github.com/kurier/kurier/internal/signing"
	"github.com/kurier/kurier/web/receiver"
)

// listenCommand is a local receiver that verifies, de-duplicates and prints.
type listenCommand struct {
	Address    string        `default:"127.0.0.1:9090" env:"KURIER_LISTEN_ADDRESS" help:"Where to listen for webhooks."`
	Secret     []string      `env:"KURIER_LISTEN_SECRET" placeholder:"whsec_…" help:"The endpoint's secret; give both during a rotation. With none, nothing is verified."`
	Status     int           `default:"200" env:"KURIER_LISTEN_STATUS" help:"The status to answer with, 200 to 599."`
	Delay      time.Duration `env:"KURIER_LISTEN_DELAY" placeholder:"12s" help:"Wait this long before answering."`
	RetryAfter string        `env:"KURIER_LISTEN_RETRY_AFTER" placeholder:"120" help:"With a failing --status, send this Retry-After header: seconds or an HTTP date."`
	Drop       bool          `env:"KURIER_LISTEN_DROP" help:"Process the webhook, then drop the connection without an answer."`
	Times      int           `env:"KURIER_LISTEN_TIMES" placeholder:"N" help:"Misbehave for the first N webhooks only, then answer 200 at once."`
}

// Run prints webhooks until ctx ends.
func (c *listenCommand) Run(ctx context.Context) error { return c.run(ctx, os.Stdout) }

func (c *listenCommand) run(ctx context.Context, out io.Writer) error {
	handler, err := c.handler(out)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", strings.TrimSpace(c.Address))
	if err != nil {
		return fmt.Errorf("--address: %w", err)
	}
	fmt.Fprintf(out, "Listening for webhooks on http://%s/\n", listener.Addr())
	if bound, err := netip.ParseAddrPort(listener.Addr().String()); err == nil && !bound.Addr().IsUnspecified() {
		fmt.Fprintf(out, "To send here, Kurier needs KURIER_ALLOW_NETWORKS=%s\n", netip.PrefixFrom(bound.Addr(), bound.Addr().BitLen()))
	}
	if len(c.Secret) == 0 {
		fmt.Fprintln(out, "Signatures are not checked. Pass the endpoint's secret with --secret.")
	}
	server := &http.Server{Handler: handler, ReadTimeout: 30 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (c *listenCommand) handler(out io.Writer) (*listenHandler, error) {
	switch {
	case c.Status < 200 || c.Status > 599:
		return nil, fmt.Errorf("--status: %d is not between 200 and 599", c.Status)
	case c.Delay < 0:
		return nil, errors.New("--delay: cannot be negative")
	case c.Times < 0:
		return nil, errors.New("--times: cannot be negative")
	case !httpguts.ValidHeaderFieldValue(c.RetryAfter):
		return nil, errors.New("--retry-after: a header cannot hold control characters")
	case c.RetryAfter != "" && c.Status < 300:
		return nil, errors.New("--retry-after: it counts only on a failed answer, so add --status 429")
	}
	for _, secret := range c.Secret {
		if _, err := signing.ParseSecret(secret); err != nil {
			return nil, fmt.Errorf("--%w", err)
		}
	}
	h := &listenHandler{
		verifier: receiver.Verifier{Secrets: c.Secret}, trust: "verified", out: out, times: c.Times,
		reply: listenReply{status: c.Status, delay: c.Delay, retryAfter: c.RetryAfter, drop: c.Drop},
	}
	if len(c.Secret) == 0 {
		h.verifier.Check, h.trust = func(http.Header, []byte) error { return nil }, "NOT VERIFIED"
	}
	return h, nil
}

type listenHandler struct {
	verifier receiver.Verifier
	trust    string
	reply    listenReply
	times    int

	mu       sync.Mutex // keeps each webhook's lines together
	out      io.Writer
	received int
	seen     receiver.MemorySeen
}

func (h *listenHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	event, err := h.verifier.Read(r)
	if err != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.printf("refused: %s  → %d\n", err, receiver.Status(err))
		http.Error(w, err.Error(), receiver.Status(err))
		return
	}
	h.process(r, event).send(w, r)
}

// process prints the event and chooses the reply. Only an event that was taken in has duplicates:
// the retry of one that got an error status is still new.
func (h *listenHandler) process(r *http.Request, event receiver.Event) listenReply {
	h.mu.Lock()
	defer h.mu.Unlock()
	reply := h.reply
	if h.received++; h.times > 0 && h.received > h.times {
		reply = listenReply{status: http.StatusOK}
	}
	facts := []string{event.Type, event.ID}
	for name := range r.Header {
		if strings.HasPrefix(name, "X-") && strings.HasSuffix(name, "-Attempt") { // under any brand
			facts = append(facts, "attempt "+r.Header.Get(name))
		}
	}
	summary := terminalLine(strings.Join(append(facts, h.trust), "  "))
	if duplicate, _ := h.seen.Contains(r.Context(), event.Key()); duplicate {
		h.printf("%s  DUPLICATE  → %s\n", summary, reply)
		return reply
	}
	h.printf("%s  → %s\n  %s\n", summary, reply, terminalLine(string(event.Body)))
	if reply.drop || reply.status < 300 {
		_ = h.seen.Add(r.Context(), event.Key(), receiver.DefaultTTL)
	}
	return reply
}

func (h *listenHandler) printf(format string, args ...any) {
	fmt.Fprintf(h.out, time.Now().Format(time.TimeOnly)+"  "+format, args...)
}

// terminalLine keeps a stranger's text on one line, and spells out what a terminal would obey or
// hide: escape sequences, other controls, and changes of writing direction.
func terminalLine(text string) string {
	var line strings.Builder
	for _, r := range text { // Invalid bytes come as U+FFFD.
		switch {
		case r == '\n' || r == '\r' || r == '\t':
			line.WriteByte(' ')
		case unicode.IsGraphic(r):
			line.WriteRune(r)
		default:
			fmt.Fprintf(&line, `\u%04x`, r)
		}
	}
	return line.String()
}

// listenReply is how the endpoint behaves once it has a webhook.
type listenReply struct {
	status     int
	delay      time.Duration
	retryAfter string
	drop       bool
}

func (p listenReply) String() string {
	text := fmt.Sprint(p.status)
	if p.drop {
		text = "connection dropped"
	} else if p.retryAfter != "" {
		text += " with Retry-After: " + p.retryAfter
	}
	if p.delay > 0 {
		text += " after " + p.delay.String()
	}
	return text
}

func (p listenReply) send(w http.ResponseWriter, r *http.Request) {
	periodic.Sleep(r.Context(), p.delay)
	if p.drop {
		panic(http.ErrAbortHandler) // net/http's way to close the connection unanswered
	}
	if p.retryAfter != "" {
		w.Header().Set("Retry-After", p.retryAfter)
	}
	if p.status/100 == 3 {
		w.Header().Set("Location", "/moved")
	}
	w.WriteHeader(p.status)
}
