# Each alert has a section of its name in docs/guides/runbook.md, and cases in alerts.test.yml.
groups:
  - name: tagstream-flow
    rules:
      - record: service:tagstream_instances:count
        expr: count by (service) (up{job="tagstream"} == 1)

      # A stopped container leaves DNS, and so has no `up` at all. Remove the line of a service that you do not run.
      - alert: TagstreamServiceDown
        expr: |
          absent(service:tagstream_instances:count{service="gateway"})
          or absent(service:tagstream_instances:count{service="tokenizer"})
          or absent(service:tagstream_instances:count{service="scorer"})
          or absent(service:tagstream_instances:count{service="decider"})
          or absent(service:tagstream_instances:count{service="learner"})
          or absent(service:tagstream_instances:count{service="publisher"})
          or absent(service:tagstream_instances:count{service="answerer"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.service }} is running.

      # A service that crashes on one batch answers a scrape now and then, and so never stays down for long enough.
      - alert: TagstreamServiceRestarting
        expr: max by (service) (changes(process_start_time_seconds{job="tagstream"}[30m])) >= 3
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.service }} keeps restarting.

      # By instance, or the busy ones would hide one that sits on its partitions.
      - alert: TagstreamStageStalled
        expr: tagstream_consumer_lag_messages > 0 and rate(tagstream_messages_total[2m]) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Messages wait for the {{ $labels.service }} at {{ $labels.instance }}, and it handles none.

      - alert: TagstreamStoreFailing
        expr: sum by (service) (rate(tagstream_errors_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.service }} keeps failing on Kafka or Redis.

      - alert: TagstreamSiteInTrouble
        expr: sum by (site) (rate(tagstream_site_errors_total[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The state or settings of site {{ $labels.site }} cannot be used, so its posts wait.

      - alert: TagstreamLagGrowing
        expr: |
          sum by (service) (tagstream_consumer_lag_messages) > 1000
          and sum by (service) (deriv(tagstream_consumer_lag_messages[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.service }} falls further and further behind.

      # The second half sees the letters that a new process set aside before it was first scraped.
      - alert: TagstreamDeadLetters
        expr: |
          sum by (service) (
            increase(tagstream_dead_letters_total[15m]) > 0
            or (tagstream_dead_letters_total > 0 unless tagstream_dead_letters_total offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.service }} has set records aside.

      - alert: TagstreamWebhooksFailing
        expr: |
          sum(rate(tagstream_deliveries_total{outcome!="delivered"}[10m])) / sum(rate(tagstream_deliveries_total[10m]))
          > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the requests to webhooks fail.

      - alert: TagstreamDeliveriesGivenUp
        expr: max(tagstream_failed_deliveries) > 0 or max(tagstream_disabled_webhooks) > 0
        labels: {severity: warning}
        annotations:
          summary: Some results never reached their webhook.

  - name: tagstream-quality
    interval: 1m
    rules:
      # With 200 tests and a precision of 0.6, a fifth is over three standard errors.
      - alert: TagstreamAccuracyFalling
        expr: |
          sum by (site) (increase(tagstream_first_right_total[6h])) / (sum by (site) (increase(tagstream_tests_total[6h])) >= 200)
          < 0.8 * sum by (site) (increase(tagstream_first_right_total[7d] offset 6h))
            / (sum by (site) (increase(tagstream_tests_total[7d] offset 6h)) >= 200)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Precision at 1 on site {{ $labels.site }} is a fifth below that of the week before.
