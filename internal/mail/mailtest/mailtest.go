// Package mailtest gives a test a real SMTP server that it can read, and make misbehave.
package mailtest

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/mail/inbox"
)

const patience = time.Minute

// Server is an inbox that runs until its test ends.
type Server struct {
	*inbox.Inbox

	mu          sync.Mutex
	down        bool
	greetings   int
	greylisting bool
	seen        map[string]bool
	refused     map[string]bool
}

// Start returns a server that takes any mail in plain text.
func Start(t testing.TB) *Server {
	t.Helper()
	return StartWith(t, inbox.Options{})
}

// StartWith returns a server with TLS, a password or a Received hook. It sets the other hooks itself.
func StartWith(t testing.TB, options inbox.Options) *Server {
	t.Helper()
	server := &Server{seen: map[string]bool{}, refused: map[string]bool{}}
	options.Greet, options.Accept = server.greet, server.accept
	var err error
	server.Inbox, err = inbox.Listen(t.Context(), options)
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, server.Run(t.Context())) })
	t.Cleanup(running.Wait)
	return server
}

// SetDown makes the server turn every sender away with a 421. It keeps its port, which another test might take.
func (s *Server) SetDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

// Greylist makes the server answer the first try for each recipient with a 451.
func (s *Server) Greylist() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.greylisting = true
}

// SetRefused makes the server answer one recipient with a 550.
func (s *Server) SetRefused(recipient string, refused bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refused[recipient] = refused
}

// Greetings counts senders' greetings: one for each connection in plain text.
func (s *Server) Greetings() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.greetings
}

// Wait returns the first message to the recipient whose subject or text contains the given text.
func (s *Server) Wait(t testing.TB, recipient, text string) inbox.Message {
	t.Helper()
	return s.WaitFor(t, 1, func(m inbox.Message) bool {
		return m.To == recipient && strings.Contains(m.Subject+"\n"+m.Text, text)
	})[0]
}

// WaitFor returns all messages that match, once there are at least count. A nil match takes any.
func (s *Server) WaitFor(t testing.TB, count int, match func(inbox.Message) bool) []inbox.Message {
	t.Helper()
	for timeout := time.After(patience); ; {
		messages, more := s.Watch()
		var matching []inbox.Message
		for _, message := range messages {
			if match == nil || match(message) {
				matching = append(matching, message)
			}
		}
		if len(matching) >= count {
			return matching
		}
		select {
		case <-more:
		case <-timeout:
			t.Fatalf("waited for %d emails, but only %d of the %d that came match", count, len(matching), len(messages))
		}
	}
}

func (s *Server) greet() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.greetings++
	if s.down {
		return &smtp.SMTPError{Code: 421, Message: "Service not available"}
	}
	return nil
}

func (s *Server) accept(recipient string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.down:
		return &smtp.SMTPError{Code: 421, Message: "Service not available"}
	case s.refused[recipient]:
		return &smtp.SMTPError{Code: 550, Message: "No such mailbox"}
	case s.greylisting && !s.seen[recipient]:
		s.seen[recipient] = true
		return &smtp.SMTPError{Code: 451, Message: "Greylisted, try again later"}
	}
	return nil
}
