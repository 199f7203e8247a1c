package dashboard

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // A container may have no zone files.

	"github.com/gorilla/sessions"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/templates"
)

const (
	tokenKey = "token"
	onceKey  = "once"
	// zoneCookie is set by the page's script.
	zoneCookie = "kurier_zone"
	// These keep the cookie below the 4 KiB that browsers store.
	maxFlashes     = 3
	maxFlashLength = 500
)

func (s *server) newCookieStore() *sessions.CookieStore {
	store := sessions.NewCookieStore(s.app.Box.Derive("cookie signature"), s.app.Box.Derive("cookie encryption"))
	store.Options = &sessions.Options{Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: s.isHTTPS()}
	store.MaxAge(int(account.SessionLife.Seconds()))
	return store
}

func (s *server) cookieName() string {
	if s.isHTTPS() {
		return "__Host-kurier" // The prefix keeps sibling domains from setting it.
	}
	return "kurier"
}

func (v *visit) token() string {
	token, _ := v.cookie.Values[tokenKey].(string)
	return token
}

// setToken ends this browser's session, if it has one, and puts another token, or none, in its place.
func (v *visit) setToken(token string) error {
	if old := v.token(); old != "" {
		if err := v.app.Accounts.SignOut(v.ctx, old); err != nil {
			return err
		}
	}
	v.cookie.Values = map[any]any{tokenKey: token}
	return v.saveCookie()
}

func (v *visit) saveCookie() error { return v.save(v.cookie) }

// save sets a cookie, in place of what this answer said of it before.
func (v *visit) save(cookie *sessions.Session) error {
	header := v.w.Header()
	header["Set-Cookie"] = slices.DeleteFunc(header["Set-Cookie"], func(line string) bool { return strings.HasPrefix(line, cookie.Name()+"=") })
	if err := cookie.Save(v.r, v.w); err != nil {
		return fmt.Errorf("save cookie: %w", err)
	}
	return nil
}

// keepNotices hands the visit's notices on to the next page.
func (v *visit) keepNotices() error {
	if len(v.notices) == 0 {
		return nil
	}
	v.cookie.Flashes() // Those that no page has shown by now are stale.
	for _, notice := range v.notices[:min(len(v.notices), maxFlashes)] {
		text := notice.Text
		if len(text) > maxFlashLength {
			text = strings.ToValidUTF8(text[:maxFlashLength], "") + "…"
		}
		v.cookie.AddFlash(string(notice.Tone) + " " + text)
	}
	return v.saveCookie()
}

// takeNotices returns what the page before has handed on.
func (v *visit) takeNotices() (notices []templates.Notice, err error) {
	for _, flash := range v.cookie.Flashes() {
		tone, text, _ := strings.Cut(fmt.Sprint(flash), " ")
		notices = append(notices, templates.Notice{Tone: templates.Tone(tone), Text: text})
	}
	if notices == nil {
		return nil, nil
	}
	return notices, v.saveCookie()
}

// showOnce leads to the page at path, which takes the secret with [visit.takeOnce]. Were the secret
// in the answer to the POST, a reload would make a second one.
func (v *visit) showOnce(path, subject, secret string) error {
	v.cookie.Values[onceKey] = []string{subject, secret}
	if err := v.saveCookie(); err != nil {
		return err
	}
	return v.redirect(path)
}

// takeOnce returns the subject's secret the first time, and then "".
func (v *visit) takeOnce(subject string) (string, error) {
	kept, _ := v.cookie.Values[onceKey].([]string)
	if len(kept) != 2 || kept[0] != subject {
		return "", nil
	}
	delete(v.cookie.Values, onceKey)
	return kept[1], v.saveCookie()
}

// zone returns the browser's time zone, and UTC while that is unknown.
func (v *visit) zone() *time.Location {
	if cookie, err := v.r.Cookie(zoneCookie); err == nil && cookie.Value != "Local" {
		if zone, err := time.LoadLocation(cookie.Value); err == nil {
			return zone
		}
	}
	return time.UTC
}
