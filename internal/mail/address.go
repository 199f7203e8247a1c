package mail

import (
	netmail "net/mail"
	"regexp"
	"strings"

	"golang.org/x/net/idna"

	"github.com/kurier/kurier/internal/problem"
)

const maxAddressLength = 254

// plainAddress matches what every mail server takes without quoting or extensions.
var plainAddress = regexp.MustCompile("^[a-z0-9!#$%&'*+/=?^_`{|}~.-]+@[a-z0-9.-]+$")

// CleanAddress returns an email address as people type or paste it, in the one form that Kurier
// stores: bare, in lower case, and with an international domain in ASCII.
func CleanAddress(field, text string) (string, error) {
	text = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "mailto:")
	if text == "" {
		return "", problem.Field(field, "problem.required")
	}
	invalid := problem.Field(field, "mail.bad_address")
	parsed, err := netmail.ParseAddress(text)
	if err != nil {
		return "", invalid
	}
	local, domain, _ := strings.Cut(parsed.Address, "@")
	domain, err = idna.Lookup.ToASCII(domain)
	address := local + "@" + domain
	if err != nil || len(address) > maxAddressLength || !plainAddress.MatchString(address) {
		return "", invalid
	}
	// Only quotes make some names valid, such as one with two dots in a row.
	if _, err := netmail.ParseAddress(address); err != nil {
		return "", invalid
	}
	return address, nil
}
