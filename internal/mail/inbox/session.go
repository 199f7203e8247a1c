package inbox

import (
	"io"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

var errNeedTLS = &smtp.SMTPError{Code: 530, Message: "Use STARTTLS first"}

// session is one sender's conversation.
type session struct {
	inbox         *Inbox
	conn          *smtp.Conn
	authenticated bool
	recipients    []string
}

func (i *Inbox) newSession(conn *smtp.Conn) (smtp.Session, error) {
	if greet := i.options.Greet; greet != nil {
		if err := greet(); err != nil {
			return nil, err
		}
	}
	return &session{inbox: i, conn: conn}, nil
}

func (s *session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, username, password string) error {
		if username != s.inbox.options.Username || password != s.inbox.options.Password {
			return smtp.ErrAuthFailed
		}
		s.authenticated = true
		return nil
	}), nil
}

func (s *session) Mail(string, *smtp.MailOptions) error {
	if _, encrypted := s.conn.TLSConnectionState(); s.inbox.options.TLS != nil && !encrypted {
		return errNeedTLS
	}
	if s.inbox.options.Username != "" && !s.authenticated {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if accept := s.inbox.options.Accept; accept != nil {
		if err := accept(to); err != nil {
			return err
		}
	}
	s.recipients = append(s.recipients, to)
	return nil
}

func (s *session) Data(data io.Reader) error {
	message, err := parse(data)
	if err != nil {
		return err
	}
	for _, message.To = range s.recipients {
		if received := s.inbox.options.Received; received != nil {
			if err := received(message); err != nil {
				return err
			}
		}
		s.inbox.keep(message)
	}
	return nil
}

func (s *session) Reset() { s.recipients = nil }

func (s *session) Logout() error { return nil }
