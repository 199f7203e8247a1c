package mail

import (
	"encoding/base64"
	"strings"
)

const maxErrorLength = 500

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

// passwordForms lists how a server might quote the password: as AUTH PLAIN and AUTH LOGIN send it, and decoded.
func (s *Server) passwordForms() []string {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	return []string{encode("\x00" + s.username + "\x00" + s.password), encode(s.password), s.password}
}
