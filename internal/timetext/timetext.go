// Package timetext reads the times that people type into filters, forms and commands.
package timetext

import (
	"regexp"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/problem"
)

var (
	dates  = []string{"2006-1-2", "2006/1/2", "2.1.2006", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006"}
	clocks = []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "3:04PM"}
	zones  = []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"}

	dayOrMonthFirst = regexp.MustCompile(`^\d{1,2}[/-]\d{1,2}[/-]\d{2,4}\b`)
	// An offset's plus sign turns into a space in a URL that was not escaped.
	lostPlus = regexp.MustCompile(`^(\S+T[\d:.]+) (\d\d:?\d\d)$`)
	joiningT = regexp.MustCompile(`(\d)T(\d)`)
	utcWord  = regexp.MustCompile(` ?(UTC|GMT)$`)
)

// Start reads the start of a period. A time with no offset is in zone, and a date alone means the
// start of that day. Empty text gives the zero time. A problem names the field.
func Start(field, text string, zone *time.Location) (time.Time, error) {
	t, _, err := parse(field, text, zone)
	return t, err
}

// End is [Start] for the end of a period: a date alone takes in the whole of that day.
func End(field, text string, zone *time.Location) (time.Time, error) {
	t, dateOnly, err := parse(field, text, zone)
	if dateOnly {
		t = t.AddDate(0, 0, 1)
	}
	return t, err
}

func parse(field, text string, zone *time.Location) (t time.Time, dateOnly bool, err error) {
	text = strings.Join(strings.Fields(strings.ToUpper(strings.ReplaceAll(text, ", ", " "))), " ")
	if text == "" {
		return time.Time{}, false, nil
	}
	if dayOrMonthFirst.MatchString(text) {
		return time.Time{}, false, problem.Field(field, "timetext.ambiguous")
	}
	text = lostPlus.ReplaceAllString(text, "$1+$2")
	text = joiningT.ReplaceAllString(text, "$1 $2")
	text = utcWord.ReplaceAllString(text, "Z")
	for _, date := range dates {
		if t, err := time.ParseInLocation(date, text, zone); err == nil {
			return t, true, nil
		}
		for _, clock := range clocks {
			for _, offset := range zones {
				if t, err := time.ParseInLocation(date+" "+clock+offset, text, zone); err == nil {
					return t, false, nil
				}
			}
		}
	}
	return time.Time{}, false, problem.Field(field, "timetext.unreadable")
}
