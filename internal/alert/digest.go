package alert

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/kurier/kurier/internal/diagnosis"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/sheet"
)

// exhausted words a first mail or a digest. The window is the one that this mail opens.
func (w writer) exhausted(kind string, all exhaustions, window time.Duration) mail.Content {
	content := mail.Content{
		Subject:    w.text(kind+".subject", "Count", all.count),
		Paragraphs: []string{w.text(kind+".body", "Count", all.count)},
		Button:     w.logButton(),
	}
	if one := all.first[0]; all.count == 1 {
		content.Facts = append(w.describe(one), w.fact("exhausted_at", w.time(one.EndedAt)))
		if one.RequestID != "" {
			content.Subject = w.text("exhausted.subject_request", "Request", one.RequestID)
		}
	} else {
		content.Facts, content.Table = w.list(all.first[:min(all.count, maxInBody)])
	}
	if all.count > maxInBody {
		content.Paragraphs = append(content.Paragraphs, w.text("first_only", "Count", maxInBody))
	}
	if all.count <= maxAttached {
		content.Attachment = &mail.Attachment{Name: w.text("file_name"), ContentType: "text/csv", Data: w.csv(all.first)}
	} else {
		content.Paragraphs = append(content.Paragraphs, w.text("too_many", "URL", w.link("/deliveries.csv?status=exhausted")))
	}
	if window > 0 {
		content.Notes = append(content.Notes, w.text("next_digest", "Window", w.duration(window)))
	}
	content.Notes = append(content.Notes, w.whyYou())
	return content
}

// list says once what all the deliveries share, which keeps the table narrow enough for a mail.
func (w writer) list(failures []failure) ([]mail.Fact, *mail.Table) {
	first := failures[0]
	table := &mail.Table{Columns: []string{w.label("request"), w.label("event"), w.label("type")}}
	for _, f := range failures {
		table.Rows = append(table.Rows, []string{cmp.Or(f.RequestID, noValue), f.EventID, f.Type})
	}
	if !slices.ContainsFunc(failures, func(f failure) bool { return f.Address != first.Address || f.Outcome != first.Outcome }) {
		return w.explain(first.Address, first.Outcome), table
	}
	table.Columns = append(table.Columns, w.label("endpoint_result"))
	for i, f := range failures {
		table.Rows[i] = append(table.Rows[i], f.Address+" → "+diagnosis.Result(w.lang, f.Outcome))
	}
	return w.causes(failures), table
}

// causes explains each different result once.
func (w writer) causes(failures []failure) (causes []mail.Fact) {
	for _, f := range failures {
		found, ok := diagnosis.Of(f.Outcome)
		if !ok {
			continue
		}
		cause := mail.Fact{Label: diagnosis.Result(w.lang, f.Outcome), Value: found.Cause(w.lang) + " " + found.Fix(w.lang)}
		if !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	return causes
}

// csv has the same column names in every language, for programs that read it.
func (w writer) csv(failures []failure) []byte {
	file := bytes.NewBufferString("\uFEFF") // Without the mark, Excel garbles umlauts.
	rows := sheet.NewWriter(file)
	// Writing to memory cannot fail.
	_ = rows.Write("request_id", "event_id", "type", "endpoint", "last_result", "likely_cause", "exhausted_at", "delivery_id")
	for _, f := range failures {
		cause := ""
		if found, ok := diagnosis.Of(f.Outcome); ok {
			cause = found.Cause(w.lang)
		}
		_ = rows.Write(f.RequestID, f.EventID, f.Type, f.Address, diagnosis.Result(w.lang, f.Outcome), cause,
			f.EndedAt.UTC().Format(time.RFC3339), f.String())
	}
	_ = rows.Flush()
	return file.Bytes()
}
