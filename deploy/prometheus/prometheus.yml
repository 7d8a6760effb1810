global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: tagstream
    # A metric that names its own service keeps that name. All others, `up` among them, get the target's.
    honor_labels: true
    # Docker answers a service's name with the address of each of its replicas.
    dns_sd_configs:
      - names: [gateway, tokenizer, scorer, decider, learner, publisher, answerer]
        type: A
        port: 9400
        refresh_interval: 10s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service
