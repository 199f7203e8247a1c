package dashboard

import (
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/sheet"
)

const (
	exportPageSize = 1000
	// exportPatience is how long the reader may take over one page.
	exportPatience = 2 * time.Minute
)

// exportColumns holds only what viewers may see.
var exportColumns = []string{
	"id", "status", "event_id", "type", "request_id", "sequence", "event_time", "endpoint_id", "endpoint_url", "attempt_count",
	"last_status_code", "last_error", "last_attempt_at", "next_attempt_at", "delivered_at", "superseded",
}

// exportLog streams the log as CSV. It holds one page in memory, and no transaction while it writes.
func exportLog(v *visit) error {
	filter, _, err := v.logFilter()
	if err != nil {
		return err
	}
	page := delivery.Page{Limit: exportPageSize}
	rows, more, err := v.app.Deliveries.List(v.ctx, v.org.ID, filter, page)
	if err != nil {
		return err
	}
	name := "deliveries-" + strings.ReplaceAll(v.org.ID, ":", "-") + "-" + v.app.DB.Now().In(v.zone()).Format(time.DateOnly) + ".csv"
	v.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	v.w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	out := sheet.NewWriter(v.w)
	_ = out.Write(exportColumns...) // Flush reports any failed write.
	for {
		if err := v.sendExportPage(out, rows); err != nil {
			panic(http.ErrAbortHandler)
		}
		if !more {
			return nil
		}
		page.After = rows[len(rows)-1].ID
		if rows, more, err = v.app.Deliveries.List(v.ctx, v.org.ID, filter, page); err != nil {
			v.breakOffExport(out, err)
		}
	}
}

func (v *visit) sendExportPage(out *sheet.Writer, rows []delivery.Delivery) error {
	response := http.NewResponseController(v.w)
	_ = response.SetWriteDeadline(time.Now().Add(exportPatience)) // A writer that has no deadline needs no later one.
	for i := range rows {
		_ = out.Write(exportRow(&rows[i])...) // Flush reports any failed write.
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return response.Flush()
}

// breakOffExport cuts the connection, so that the download fails. It also says so in a last row,
// since a proxy may pass a cut off as the end.
func (v *visit) breakOffExport(out *sheet.Writer, cause error) {
	if v.ctx.Err() == nil {
		slog.ErrorContext(v.ctx, "the export of deliveries broke off", "org", v.org.ID, "error", cause)
	}
	_ = out.Write(v.t("log.export_failed")) // The connection is cut either way.
	_ = v.sendExportPage(out, nil)
	panic(http.ErrAbortHandler)
}

func exportRow(d *delivery.Delivery) []string {
	stamp := func(at *time.Time) string {
		if at == nil {
			return ""
		}
		return at.UTC().Format(event.TimeLayout)
	}
	unlessZero := func(n int64) string {
		if n == 0 {
			return ""
		}
		return strconv.FormatInt(n, 10)
	}
	return []string{
		d.String(), string(d.Status), d.EventID, d.Type, d.RequestID, unlessZero(d.Version), stamp(new(d.EventTime())),
		d.Endpoint.String(), d.EndpointAddress, strconv.Itoa(d.AttemptCount), unlessZero(int64(d.StatusCode)), d.Error,
		stamp(d.LastAttemptAt), stamp(d.NextAttemptAt), stamp(d.DeliveredAt), strconv.FormatBool(d.Superseded),
	}
}
