package main

import (
	"fmt"
	"io"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/resend"
)

func printResendPreview(out io.Writer, plan *resend.Plan, preview *resend.Preview) {
	const english, timeLayout = i18n.English, "2006-01-02 15:04:05 -07:00"
	line := func(label, value string) { fmt.Fprintf(out, "%-23s%s\n", english.T("resend."+label)+":", value) }

	line("org", fmt.Sprintf("%s (%s)", plan.Org.Name, plan.Org.ID))
	if filter := plan.Selection.Filter; filter.From.IsZero() {
		line("ids", english.Number(len(plan.List.IDs)))
	} else {
		line("window", filter.From.Format(timeLayout)+" to "+filter.To.Format(timeLayout))
	}
	if plan.AssumedZone != "" {
		line("zone", english.T("resend.zone_assumed", "Zone", plan.AssumedZone))
	}
	if plan.List.Column != "" {
		line("column", plan.List.Column)
	}
	for _, e := range plan.Endpoints {
		line("endpoint", fmt.Sprintf("%s (%s)", e.Address, e.ID))
	}

	offer := func(count int, included bool, flag string) string {
		switch {
		case count == 0:
			return ""
		case included:
			return " (included)"
		default:
			return " (left out; " + flag + " sends them too)"
		}
	}
	line("count.send", preview.Send.In(english))
	line("count.superseded", preview.Superseded.In(english)+
		offer(preview.Superseded.Count, plan.Selection.IncludeSuperseded, "--include-superseded"))
	line("count.delivered", preview.Delivered.In(english)+
		offer(preview.Delivered.Count, plan.Selection.IncludeDelivered, "--include-delivered"))
	line("count.waiting", preview.Waiting.In(english))
	if preview.Paused.Count > 0 {
		fmt.Fprintln(out, english.T("resend.paused", "Count", preview.Paused.Count))
	}

	for _, unsent := range preview.Unsent {
		printResendGroup(out, english.T("resend.unsent."+string(unsent.Reason)), unsent.IDs)
	}
	if plan.List.Skipped != nil {
		printResendGroup(out, english.T("resend.skipped"), plan.List.Skipped)
	}
	fmt.Fprintln(out)
}

func printResendGroup(out io.Writer, title string, values []string) {
	fmt.Fprintf(out, "\n%s (%s):\n", title, i18n.English.Number(len(values)))
	for _, value := range values {
		fmt.Fprintln(out, " ", value)
	}
}
