# promtool test rules deploy/prometheus/alerts.test.yml
# Values are a minute apart unless a case says otherwise. `5+2x10` is 5, 7, ... 25.
rule_files: [alerts.yml]

tests:
  - name: a service is down once its last instance fails or leaves DNS, and a short restart does not count
    interval: 1m
    input_series:
      - {series: 'up{job="tagstream", service="gateway"}', values: 1 1 0 1x20}
      - {series: 'up{job="tagstream", service="tokenizer"}', values: 1x20}
      - {series: 'up{job="tagstream", service="scorer"}', values: 1x5 stale}
      - {series: 'up{job="tagstream", service="decider", instance="a"}', values: 0x20}
      - {series: 'up{job="tagstream", service="decider", instance="b"}', values: 1x20}
      - {series: 'up{job="tagstream", service="learner"}', values: 1x5 0x20}
      - {series: 'up{job="tagstream", service="publisher"}', values: 1x20}
      - {series: 'up{job="tagstream", service="answerer"}', values: 1x20}
    alert_rule_test:
      - {alertname: TagstreamServiceDown, eval_time: 2m}
      - {alertname: TagstreamServiceDown, eval_time: 5m}
      - alertname: TagstreamServiceDown
        eval_time: 9m
        exp_alerts:
          - {exp_labels: {severity: critical, service: scorer}, exp_annotations: {summary: No scorer is running.}}
          - {exp_labels: {severity: critical, service: learner}, exp_annotations: {summary: No learner is running.}}

  - name: three restarts in half an hour are a loop, and one is not
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="tagstream", service="scorer"}', values: 1 1 _ 2 _ 3 _ 4x60}
      - {series: 'process_start_time_seconds{job="tagstream", service="learner"}', values: 1x3 2x60}
    alert_rule_test:
      - alertname: TagstreamServiceRestarting
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, service: scorer}
            exp_annotations: {summary: The scorer keeps restarting.}
      - {alertname: TagstreamServiceRestarting, eval_time: 50m}

  - name: an instance with work and no progress is stalled, and a busy or idle one is not
    interval: 30s
    input_series:
      - {series: 'tagstream_consumer_lag_messages{service="scorer", instance="stuck"}', values: 40x30}
      - {series: 'tagstream_messages_total{service="scorer", instance="stuck"}', values: 0+10x10 100x20}
      - {series: 'tagstream_consumer_lag_messages{service="scorer", instance="busy"}', values: 40x30}
      - {series: 'tagstream_messages_total{service="scorer", instance="busy"}', values: 0+10x30}
      - {series: 'tagstream_consumer_lag_messages{service="scorer", instance="idle"}', values: 0x30}
      - {series: 'tagstream_messages_total{service="scorer", instance="idle"}', values: 7x30}
    alert_rule_test:
      - {alertname: TagstreamStageStalled, eval_time: 6m}
      - alertname: TagstreamStageStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, service: scorer, instance: stuck}
            exp_annotations: {summary: 'Messages wait for the scorer at stuck, and it handles none.'}

  - name: errors that go on are reported, and those of a restart of Redis are not
    interval: 30s
    input_series:
      - {series: 'tagstream_errors_total{service="learner"}', values: 0+15x30}
      - {series: 'tagstream_errors_total{service="scorer"}', values: 0 15 30x28}
    alert_rule_test:
      - {alertname: TagstreamStoreFailing, eval_time: 2m}
      - alertname: TagstreamStoreFailing
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, service: learner}
            exp_annotations: {summary: The learner keeps failing on Kafka or Redis.}

  - name: a site that keeps failing is reported once for all services, and one that was soon mended is not
    interval: 30s
    input_series:
      - {series: 'tagstream_site_errors_total{service="decider", site="cooking"}', values: 1+15x30}
      - {series: 'tagstream_site_errors_total{service="gateway", site="cooking"}', values: 1+150x30}
      - {series: 'tagstream_site_errors_total{service="decider", site="physics"}', values: 1 16x29}
    alert_rule_test:
      - {alertname: TagstreamSiteInTrouble, eval_time: 2m}
      - alertname: TagstreamSiteInTrouble
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, site: cooking}
            exp_annotations: {summary: 'The state or settings of site cooking cannot be used, so its posts wait.'}

  - name: lag that grows is reported over all instances, and lag that drains or stays small is not
    interval: 1m
    input_series:
      - {series: 'tagstream_consumer_lag_messages{service="scorer", instance="a"}', values: 500+10x20}
      - {series: 'tagstream_consumer_lag_messages{service="scorer", instance="b"}', values: 500+10x20}
      - {series: 'tagstream_consumer_lag_messages{service="tokenizer"}', values: 0 90000-1000x20}
      - {series: 'tagstream_consumer_lag_messages{service="learner"}', values: 0+5x20}
    alert_rule_test:
      - {alertname: TagstreamLagGrowing, eval_time: 5m}
      - alertname: TagstreamLagGrowing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, service: scorer}
            exp_annotations: {summary: The scorer falls further and further behind.}

  - name: a dead letter is reported for a quarter of an hour, even one from before the first scrape
    interval: 1m
    input_series:
      - {series: 'tagstream_dead_letters_total{service="tokenizer"}', values: 0x20 1x40}
      - {series: 'tagstream_dead_letters_total{service="scorer"}', values: _x20 2x40}
      - {series: 'tagstream_dead_letters_total{service="learner"}', values: 0x60}
    alert_rule_test:
      - {alertname: TagstreamDeadLetters, eval_time: 19m}
      - alertname: TagstreamDeadLetters
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, service: tokenizer}
            exp_annotations: {summary: The tokenizer has set records aside.}
          - exp_labels: {severity: warning, service: scorer}
            exp_annotations: {summary: The scorer has set records aside.}
      - {alertname: TagstreamDeadLetters, eval_time: 40m}

  - name: webhooks fail when many requests do, and not for an occasional retry
    interval: 1m
    input_series:
      - {series: 'tagstream_deliveries_total{outcome="delivered"}', values: 0+100x30 3000x30}
      - {series: 'tagstream_deliveries_total{outcome="retried"}', values: 0+5x60}
    alert_rule_test:
      - {alertname: TagstreamWebhooksFailing, eval_time: 30m}
      - alertname: TagstreamWebhooksFailing
        eval_time: 58m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Over a quarter of the requests to webhooks fail.}

  - name: deliveries that were given up are reported until they are sent again
    interval: 1m
    input_series:
      - {series: 'tagstream_failed_deliveries{service="publisher"}', values: 0x4 3x4 0x4}
      - {series: 'tagstream_failed_deliveries{service="scorer"}', values: 0x14}
    alert_rule_test:
      - alertname: TagstreamDeliveriesGivenUp
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Some results never reached their webhook.}
      - {alertname: TagstreamDeliveriesGivenUp, eval_time: 12m}

  - name: a disabled webhook is reported until it is enabled, even if newer results have replaced the failed ones
    interval: 1m
    input_series:
      - {series: 'tagstream_failed_deliveries{service="publisher"}', values: 0x14}
      - {series: 'tagstream_disabled_webhooks{service="publisher"}', values: 0x4 1x4 0x4}
    alert_rule_test:
      - alertname: TagstreamDeliveriesGivenUp
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Some results never reached their webhook.}
      - {alertname: TagstreamDeliveriesGivenUp, eval_time: 12m}

  - name: a fall in precision is reported, unless it is slight or rests on few tests
    interval: 10m
    input_series:
      - {series: 'tagstream_tests_total{site="fallen"}', values: 0+100x96}
      - {series: 'tagstream_first_right_total{site="fallen"}', values: 0+60x48 2910+30x47}
      - {series: 'tagstream_tests_total{site="dipped"}', values: 0+100x96}
      - {series: 'tagstream_first_right_total{site="dipped"}', values: 0+60x48 2935+55x47}
      - {series: 'tagstream_tests_total{site="quiet"}', values: 0+100x48 4801+1x47}
      - {series: 'tagstream_first_right_total{site="quiet"}', values: 0+60x48 2880x47}
    alert_rule_test:
      - {alertname: TagstreamAccuracyFalling, eval_time: 8h}
      - alertname: TagstreamAccuracyFalling
        eval_time: 15h
        exp_alerts:
          - exp_labels: {severity: warning, site: fallen}
            exp_annotations: {summary: Precision at 1 on site fallen is a fifth below that of the week before.}
