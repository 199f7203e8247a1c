package demo

import (
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/mail/inbox"
)

// emailPolicy lets an email have its inline styles, and open its links in a new tab.
const emailPolicy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'; " +
	"sandbox allow-same-origin allow-popups allow-popups-to-escape-sandbox"

// emailID goes by the time of arrival, since positions shift when the inbox drops old messages.
func emailID(message inbox.Message) string {
	return strconv.FormatInt(message.ReceivedAt.UnixNano(), 36)
}

func emailPath(message inbox.Message) string { return "/emails/" + emailID(message) }

// isExhaustion goes by the status's name in the subject, in whichever language the owner has chosen.
func isExhaustion(message inbox.Message) bool {
	word := i18n.Language(message.Header.Get("Content-Language")).T("shell.status.exhausted")
	return message.To == owner.email && strings.Contains(message.Subject, strings.ToLower(word))
}

func firstExhaustion(messages []inbox.Message) (inbox.Message, bool) {
	return find(messages, isExhaustion)
}

func find[T any](list []T, match func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i], true
	}
	return found, false
}

func (d *demo) withEmail(handle func(http.ResponseWriter, *http.Request, inbox.Message)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if message, found := find(d.inbox.Messages(), func(m inbox.Message) bool { return emailID(m) == r.PathValue("id") }); found {
			handle(w, r, message)
		} else {
			http.NotFound(w, r)
		}
	}
}

func (d *demo) showEmail(w http.ResponseWriter, r *http.Request, message inbox.Message) {
	if isExhaustion(message) {
		d.readEmail.Store(true)
	}
	render(w, r, emailPage(message))
}

func showEmailBody(w http.ResponseWriter, _ *http.Request, message inbox.Message) {
	w.Header().Set("Content-Security-Policy", emailPolicy)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = io.WriteString(w, strings.Replace(message.HTML, "<head>", `<head><base target="_blank">`, 1))
}

func sendAttachment(w http.ResponseWriter, r *http.Request, message inbox.Message) {
	file, found := find(message.Attachments, func(a inbox.Attachment) bool { return a.Name == r.PathValue("name") })
	if !found {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}))
	_, _ = w.Write(file.Data)
}
