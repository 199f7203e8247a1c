package telemetry

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/singleflight"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/postgres"
)

// readWithin is well under Prometheus's scrape time-out, so that the counters arrive without the database.
const readWithin = 3 * time.Second

var (
	databaseUp  = prometheus.NewDesc("kurier_database_up", "Whether this scrape could read the database.", nil, nil)
	waiting     = prometheus.NewDesc("kurier_deliveries_waiting", "Unfinished deliveries, counted up to 50,000.", nil, nil)
	due         = prometheus.NewDesc("kurier_deliveries_due", "Deliveries whose time has come, counted up to 50,000.", nil, nil)
	oldestDue   = prometheus.NewDesc("kurier_oldest_due_delivery_age_seconds", "How long the oldest due delivery has waited.", nil, nil)
	unsentMail  = prometheus.NewDesc("kurier_mail_unsent", "Emails in the queue.", nil, nil)
	failingMail = prometheus.NewDesc("kurier_mail_failing", "Emails in the queue that were tried in vain.", nil, nil)
	oldestMail  = prometheus.NewDesc("kurier_oldest_unsent_mail_age_seconds", "How long the oldest unsent email has waited.", nil, nil)
)

type gauges map[*prometheus.Desc]float64

// backlog reads the gauges of the whole installation at each scrape. Scrapes that overlap share a read.
type backlog struct {
	db         *postgres.DB
	deliveries *delivery.Store
	outbox     *mail.Sender
	reading    singleflight.Group
}

func (*backlog) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{databaseUp, waiting, due, oldestDue, unsentMail, failingMail, oldestMail} {
		out <- desc
	}
}

func (b *backlog) Collect(out chan<- prometheus.Metric) {
	values := gauges{databaseUp: 0}
	select {
	case read := <-b.reading.DoChan("", func() (any, error) { return b.read() }):
		if read.Err != nil {
			slog.Warn("the backlog is missing from the metrics", "error", read.Err)
		} else {
			values = read.Val.(gauges)
		}
	case <-time.After(readWithin): // The driver may outlast its context when the database is silent.
	}
	for desc, value := range values {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value)
	}
}

func (b *backlog) read() (gauges, error) {
	ctx, cancel := context.WithTimeout(context.Background(), readWithin)
	defer cancel()
	queues, err := b.deliveries.Queues(ctx)
	if err != nil {
		return nil, err
	}
	sizes, err := b.deliveries.CountQueues(ctx, queues)
	if err != nil {
		return nil, err
	}
	mails, err := b.outbox.Count(ctx, mail.Everyone)
	if err != nil {
		return nil, err
	}
	values := gauges{
		databaseUp: 1, waiting: float64(sizes[0].Waiting.Count), due: float64(sizes[0].Due.Count), oldestDue: 0,
		unsentMail: float64(mails.Unsent), failingMail: float64(mails.Failing), oldestMail: 0,
	}
	if len(queues) > 0 {
		values[oldestDue] = queues[0].Overdue(b.db.Now()).Seconds()
	}
	if mails.Oldest != nil {
		values[oldestMail] = b.db.Now().Sub(*mails.Oldest).Seconds()
	}
	return values, nil
}
