# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a process is down
    interval: 1m
    input_series:
      - {series: 'up{job="kurier",instance="a"}', values: 1x40}
      - {series: 'up{job="kurier",instance="b"}', values: 0x40}
    alert_rule_test:
      - eval_time: 40m
        alertname: KurierDown
        exp_alerts:
          - exp_labels: {severity: critical, job: kurier, instance: b}
            exp_annotations: {summary: A Kurier process does not answer.}
  - name: nothing is scraped
    interval: 1m
    alert_rule_test:
      - eval_time: 40m
        alertname: KurierDown
        exp_alerts:
          - exp_labels: {severity: critical, job: kurier}
            exp_annotations: {summary: A Kurier process does not answer.}
  - name: a lost database raises one alert
    interval: 1m
    input_series:
      - {series: 'kurier_database_up', values: 0x40}
      - {series: 'kurier_ready', values: 0x40}
    alert_rule_test:
      - eval_time: 40m
        alertname: KurierDatabaseDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Kurier cannot read its database.}
      - {eval_time: 40m, alertname: KurierRefusesEvents}
  - name: the database can only be read
    interval: 1m
    input_series:
      - {series: 'kurier_database_up', values: 1x40}
      - {series: 'kurier_ready', values: 0x40}
    alert_rule_test:
      - eval_time: 40m
        alertname: KurierRefusesEvents
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: The database is read-only or waits for a synchronous replica. /readyz says which.}
      - {eval_time: 40m, alertname: KurierDatabaseDown}
  - name: work piles up
    interval: 1m
    input_series:
      - {series: 'kurier_oldest_due_delivery_age_seconds', values: 0+60x40}
      - {series: 'kurier_deliveries_due', values: 20000x40}
      - {series: 'kurier_oldest_unsent_mail_age_seconds', values: 0+60x40}
    alert_rule_test:
      - eval_time: 40m
        alertname: KurierDeliveriesLate
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A due delivery has waited for more than five minutes.}
      - eval_time: 40m
        alertname: KurierBacklogLarge
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: More than 10000 deliveries are due.}
      - eval_time: 40m
        alertname: KurierMailStuck
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: An email has waited for more than half an hour.}
  - name: attempts fail and commits are slow
    interval: 1m
    input_series:
      - {series: 'kurier_attempts_total{outcome="2xx"}', values: 0+1x40}
      - {series: 'kurier_attempts_total{outcome="network"}', values: 0+99x40}
      - {series: 'kurier_publish_duration_seconds_bucket{le="1"}', values: 0+5x40}
      - {series: 'kurier_publish_duration_seconds_bucket{le="2.5"}', values: 0+10x40}
      - {series: 'kurier_publish_duration_seconds_bucket{le="+Inf"}', values: 0+10x40}
    alert_rule_test:
      - eval_time: 40m
        alertname: KurierMostAttemptsFail
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Nine in ten attempts fail. Check DNS, the firewall and the egress proxy."}
      - eval_time: 40m
        alertname: KurierPublishingSlow
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The database takes more than a second to store events.}
  - name: an idle installation is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="kurier"}', values: 1x40}
      - {series: 'kurier_attempts_total{outcome="2xx"}', values: 7x40}
      - {series: 'kurier_attempts_total{outcome="5xx"}', values: 90x40}
      - {series: 'kurier_publish_duration_seconds_bucket{le="1"}', values: 0x40}
      - {series: 'kurier_publish_duration_seconds_bucket{le="+Inf"}', values: 7x40}
    alert_rule_test:
      - {eval_time: 40m, alertname: KurierDown}
      - {eval_time: 40m, alertname: KurierMostAttemptsFail}
      - {eval_time: 40m, alertname: KurierPublishingSlow}
