package inbox

import (
	"errors"
	"fmt"
	"io"
	netmail "net/mail"
	"regexp"
	"strings"
	"time"

	"github.com/emersion/go-message/mail"
)

// Message is a decoded email, as one recipient got it.
type Message struct {
	To          string // from the envelope
	Subject     string
	Header      netmail.Header
	Text        string
	HTML        string
	Attachments []Attachment
	ReceivedAt  time.Time
}

// Attachment is a file that came with a message.
type Attachment struct {
	Name string
	Data []byte
}

var urlLine = regexp.MustCompile(`(?m)^https?://\S+$`)

// Link returns the URL of the message's button, or "".
func (m Message) Link() string { return urlLine.FindString(m.Text) }

func parse(data io.Reader) (Message, error) {
	reader, err := mail.CreateReader(data)
	if err != nil {
		return Message{}, fmt.Errorf("read message: %w", err)
	}
	message := Message{Header: reader.Header.Map(), ReceivedAt: time.Now()}
	if message.Subject, err = reader.Header.Subject(); err != nil {
		return Message{}, fmt.Errorf("read subject: %w", err)
	}
	for {
		part, err := reader.NextPart()
		if errors.Is(err, io.EOF) {
			return message, nil
		}
		if err == nil {
			err = message.add(part)
		}
		if err != nil {
			return Message{}, fmt.Errorf("read part: %w", err)
		}
	}
}

func (m *Message) add(part *mail.Part) error {
	body, err := io.ReadAll(part.Body)
	if err != nil {
		return err
	}
	if header, attached := part.Header.(*mail.AttachmentHeader); attached {
		name, err := header.Filename()
		m.Attachments = append(m.Attachments, Attachment{Name: name, Data: body})
		return err
	}
	text := strings.ReplaceAll(string(body), "\r\n", "\n")
	if strings.HasPrefix(part.Header.Get("Content-Type"), "text/html") {
		m.HTML = text
	} else {
		m.Text = text
	}
	return nil
}
