package mail

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"strings"
	"time"

	gomail "github.com/wneessen/go-mail"
)

const maxErrorLength = 500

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

	secrets := []string{s.server.password, base64.StdEncoding.EncodeToString([]byte("\x00" + s.server.username + "\x00" + s.server.password))}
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

// domain stands wherever the machine's own name would otherwise leak.
func (s *Sender) domain() string {
	_, domain, _ := strings.Cut(s.from.Address, "@")
	return domain
}

func (s *Sender) compose(mail leased) (*gomail.Msg, error) {
	html, err := mail.Content.HTML(mail.Language)
	if err != nil {
		return nil, err
	}
	message := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	if err := errors.Join(message.From(s.from.String()), message.To(mail.To)); err != nil {
		return nil, fmt.Errorf("address mail: %w", err)
	}
	message.Subject(mail.Content.Subject)
	message.SetMessageIDWithValue(mail.MessageID + "@" + s.domain())
	message.SetDateWithValue(s.db.Now())
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetGenHeader(gomail.HeaderContentLang, string(mail.Language))
	message.SetBodyString(gomail.TypeTextPlain, mail.Content.Text(mail.Language))
	message.AddAlternativeString(gomail.TypeTextHTML, html)
	if file := mail.Content.Attachment; file != nil {
		message.AttachReadSeeker(oneLine(file.Name), bytes.NewReader(mail.Attachment),
			gomail.WithFileContentType(gomail.ContentType(oneLine(file.ContentType))))
	}
	return message, nil
}

// redactedError has a text that is fit for the log, the database and the dashboard.
type redactedError struct {
	text  string
	cause error
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.cause }

func redact(err error, secrets []string) error {
	if err == nil {
		return nil
	}
	text, _, _ := strings.Cut(err.Error(), ", affected ") // go-mail appends what the mail's row says anyway.
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return redactedError{text: oneLine(text[:min(len(text), maxErrorLength)]), cause: err}
}
