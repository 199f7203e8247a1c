# Prometheus alert rules for a scrape job named "kurier". Every process reports the same gauges, hence max().
groups:
  - name: kurier
    rules:
      - alert: KurierDown
        expr: up{job="kurier"} == 0 or absent(up{job="kurier"})
        for: 2m
        labels: {severity: critical}
        annotations: {summary: A Kurier process does not answer.}
      - alert: KurierDatabaseDown
        expr: kurier_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: Kurier cannot read its database.}
      - alert: KurierRefusesEvents
        expr: kurier_ready == 0 unless kurier_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: The database is read-only or waits for a synchronous replica. /readyz says which.}
      - alert: KurierDeliveriesLate
        expr: max(kurier_oldest_due_delivery_age_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A due delivery has waited for more than five minutes.}
      - alert: KurierBacklogLarge
        expr: max(kurier_deliveries_due) > 10000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: More than 10000 deliveries are due.}
      - alert: KurierMostAttemptsFail
        expr: sum(rate(kurier_attempts_total{outcome!="2xx"}[10m])) / sum(rate(kurier_attempts_total[10m])) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Nine in ten attempts fail. Check DNS, the firewall and the egress proxy."}
      - alert: KurierPublishingSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(kurier_publish_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The database takes more than a second to store events.}
      - alert: KurierMailStuck
        expr: max(kurier_oldest_unsent_mail_age_seconds) > 1800
        for: 5m
        labels: {severity: warning}
        annotations: {summary: An email has waited for more than half an hour.}
