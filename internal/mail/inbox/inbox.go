// Package inbox is an SMTP server on loopback that keeps what it receives, for the demo and for tests.
package inbox

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/url"
	"slices"
	"sync"

	"github.com/emersion/go-smtp"
)

const (
	maxKept         = 5000
	maxMessageBytes = 32 << 20
)

// Options set up an inbox. The zero value takes any mail in plain text.
type Options struct {
	TLS         *tls.Config // offers STARTTLS, and takes no mail without it
	ImplicitTLS bool        // uses TLS from the first byte instead
	Username    string      // if set, senders must authenticate
	Password    string
	// Greet, Accept and Received may be nil, and may block. An [*smtp.SMTPError] sets the reply.
	Greet    func() error
	Accept   func(recipient string) error
	Received func(Message) error
}

// Inbox holds the latest messages that it received.
type Inbox struct {
	options  Options
	listener net.Listener
	server   *smtp.Server

	mu       sync.Mutex
	messages []Message
	arrived  chan struct{} // closed and replaced with each message
}

// Listen takes a free port on loopback. Senders wait until [Inbox.Run] is called.
func Listen(ctx context.Context, options Options) (*Inbox, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen for mail: %w", err)
	}
	if options.ImplicitTLS {
		listener = tls.NewListener(listener, options.TLS)
	}
	inbox := &Inbox{options: options, listener: listener, arrived: make(chan struct{})}
	inbox.server = smtp.NewServer(smtp.BackendFunc(inbox.newSession))
	inbox.server.Domain = "localhost"
	inbox.server.TLSConfig = options.TLS
	inbox.server.AllowInsecureAuth = options.TLS == nil
	inbox.server.MaxMessageBytes = maxMessageBytes
	inbox.server.ErrorLog = log.New(io.Discard, "", 0) // It reports only senders that hang up.
	return inbox, nil
}

// Run serves until ctx ends.
func (i *Inbox) Run(ctx context.Context) error {
	defer i.server.Close()
	defer context.AfterFunc(ctx, func() { _ = i.listener.Close() })()
	if err := i.server.Serve(i.listener); err != nil && !errors.Is(err, net.ErrClosed) {
		return fmt.Errorf("serve the inbox: %w", err)
	}
	return nil
}

// URL returns the value of KURIER_SMTP_URL that sends mail here.
func (i *Inbox) URL() string {
	address := url.URL{Scheme: "smtp", Host: i.listener.Addr().String()}
	if i.options.ImplicitTLS {
		address.Scheme = "smtps"
	}
	if i.options.Username != "" {
		address.User = url.UserPassword(i.options.Username, i.options.Password)
	}
	return address.String()
}

// Messages returns what has arrived, oldest first.
func (i *Inbox) Messages() []Message {
	messages, _ := i.Watch()
	return messages
}

// Watch returns what has arrived, and a channel that is closed when more does.
func (i *Inbox) Watch() ([]Message, <-chan struct{}) {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.messages), i.arrived
}

func (i *Inbox) keep(message Message) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.messages = append(i.messages[max(len(i.messages)+1-maxKept, 0):], message)
	close(i.arrived)
	i.arrived = make(chan struct{})
}
