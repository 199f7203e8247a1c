package mail

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	gomail "github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"
)

const (
	connectLimit = 15 * time.Second
	probeLimit   = 5 * time.Second
	quitLimit    = time.Second
)

// connection is an open, authenticated conversation with the server. It keeps the socket, because
// go-mail heeds a context only while dialling, and leaves the socket open after a failed greeting.
type connection struct {
	socket  net.Conn
	client  *gomail.Client
	session *smtp.Client
}

// connect greets the server as helo.
func (s *Server) connect(ctx context.Context, helo string) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, connectLimit)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", s.String())
	if err != nil {
		return nil, err
	}
	c := &connection{socket: socket}
	defer context.AfterFunc(ctx, c.abort)()
	if c.client, err = gomail.NewClient(s.host, s.options(socket, helo)...); err == nil {
		c.session, err = c.client.DialToSMTPClientWithContext(ctx)
	}
	if err != nil {
		c.abort()
		return nil, explainAbort(ctx, err)
	}
	return c, nil
}

func (s *Server) options(socket net.Conn, helo string) []gomail.Option {
	config := &tls.Config{ServerName: s.host, RootCAs: s.roots, MinVersion: tls.VersionTLS12}
	policy := gomail.TLSMandatory
	switch {
	case s.implicitTLS:
		socket, policy = tls.Client(socket, config), gomail.NoTLS
	case s.loopback:
		// Plain text would do here, so a local server's self-signed certificate does too.
		config.InsecureSkipVerify, policy = true, gomail.TLSOpportunistic
	}
	options := []gomail.Option{
		gomail.WithDialContextFunc(func(context.Context, string, string) (net.Conn, error) { return socket, nil }),
		gomail.WithTLSConfig(config), gomail.WithTLSPolicy(policy),
		gomail.WithHELO(helo), gomail.WithTimeout(maxPatience), gomail.WithoutRset(), gomail.WithoutNoop(),
	}
	if s.username != "" {
		// "NoEnc" only drops go-mail's own check: by now the socket is encrypted or on loopback.
		options = append(options, gomail.WithUsername(s.username), gomail.WithPassword(s.password),
			gomail.WithOpportunisticSMTPAuth(gomail.SMTPAuthPlainNoEnc, gomail.SMTPAuthLoginNoEnc))
	}
	return options
}

// send returns nil once the server has taken the message, whatever happens after that.
func (c *connection) send(ctx context.Context, message *gomail.Msg) error {
	defer context.AfterFunc(ctx, c.abort)()
	err := c.client.SendWithSMTPClient(c.session, message)
	if message.IsDelivered() {
		return nil
	}
	return explainAbort(ctx, err)
}

// alive reports whether the server still listens. Many hang up after some number of messages.
func (c *connection) alive() bool {
	defer time.AfterFunc(probeLimit, c.abort).Stop()
	return c.session.Noop() == nil
}

func (c *connection) quit() {
	defer c.abort()
	defer time.AfterFunc(quitLimit, c.abort).Stop()
	_ = c.client.CloseWithSMTPClient(c.session) // Nothing depends on the goodbye.
}

func (c *connection) abort() { _ = c.socket.Close() }

func explainAbort(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("the mail server did not answer in time: %w", ctx.Err())
	}
	return err
}

// replyCode returns the 4xx or 5xx with which the server turned a message down, or 0.
func replyCode(err error) int {
	if refusal, ok := errors.AsType[*gomail.SendError](err); ok {
		return refusal.ErrorCode()
	}
	return 0
}
