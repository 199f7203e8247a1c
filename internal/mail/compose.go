package mail

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	gomail "github.com/wneessen/go-mail"
)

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
