package mail

import (
	"context"
	"errors"
	"log/slog"
	"path"
	"time"
)

var errNoConnection = errors.New("no connection to the mail server")

// drain sends a lane's due mail over one connection, until none is left or none can be had.
func (s *Sender) drain(ctx context.Context, from lane, dueBy func() time.Time) error {
	var conn *connection
	defer func() {
		if conn != nil {
			conn.quit()
		}
	}()
	for ctx.Err() == nil {
		mail, found, err := s.claim(ctx, from, dueBy())
		if err != nil || !found {
			return err
		}
		var failure error
		conn, failure = s.try(ctx, conn, mail)
		if failure != nil && !errors.Is(failure, ErrLinkGone) {
			slog.WarnContext(ctx, "mail not sent", "mail", mail.ID, "kind", mail.Kind, "attempt", mail.Attempts, "error", failure)
		}
		if err := s.record(ctx, mail, failure); err != nil {
			return err
		}
		if conn == nil {
			return errNoConnection
		}
	}
	return nil
}

// try offers one mail, over conn if that is still open. It returns the connection for the next.
func (s *Sender) try(running context.Context, conn *connection, mail leased) (_ *connection, err error) {
	// A shutdown lets the mail finish, since cutting it off might send it twice.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(running), patience(mail.Attempts))
	defer cancel()
	defer context.AfterFunc(running, func() { time.AfterFunc(shutdownGrace, cancel) })()

	secrets := s.server.passwordForms()
	if conn != nil && !conn.alive() {
		conn.abort()
		conn = nil
	}
	if conn == nil {
		if conn, err = s.server.connect(ctx, s.domain()); err != nil {
			return nil, redact(err, secrets)
		}
	}
	if button := mail.Content.Button; button != nil && button.Link != 0 {
		if button.URL, err = s.mint(ctx, button.Link); err != nil {
			return conn, redact(err, secrets)
		}
		secrets = append(secrets, path.Base(button.URL)) // Spam filters quote the URL that they dislike.
	}
	message, err := s.compose(mail)
	if err == nil {
		err = conn.send(ctx, message)
	}
	return conn, redact(err, secrets)
}
