# Tagstream on one host. Copy .env.example to .env, fill it in, and see docs/guides/deploy.md.
name: tagstream

x-container: &container
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging:
    driver: local  # which rotates its files

x-settings: &settings
  TAGSTREAM_KAFKA: kafka:19092
  TAGSTREAM_REDIS: redis://redis:6379/0
  TAGSTREAM_REDIS_PASSWORD: &redis-password ${REDIS_PASSWORD:?set it in .env, as .env.example shows}
  TAGSTREAM_PARTITIONS: ${PARTITIONS:-4}
  TAGSTREAM_RETENTION_DAYS: ${RETENTION_DAYS:-}
  TAGSTREAM_INNER_FORMAT: ${INNER_FORMAT:-auto}
  TAGSTREAM_METRICS_HOST: 0.0.0.0
  TAGSTREAM_METRICS_PORT: 9400

# With no container name and no published port, each of these can be scaled.
x-service: &service
  <<: *container
  image: tagstream:local
  pull_policy: never  # the gateway builds it
  init: true
  cap_drop: [ALL]
  environment: *settings
  volumes: [snapshots:/var/lib/tagstream]
  stop_grace_period: 20s
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD, python, -c, "import os, urllib.request as r; r.urlopen('http://127.0.0.1:%s/healthz' % os.environ['TAGSTREAM_METRICS_PORT'])"]
    interval: 10s
    timeout: 5s
    start_period: 3m  # to compile for this processor

services:
  gateway:
    <<: *service
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args:
        ENCODER: ${ENCODER:-}
    command: [run, gateway]
    environment:
      <<: *settings
      # Docker forwards to the container's own address, where the gateway listens only if it asks for keys.
      TAGSTREAM_HOST: 0.0.0.0
      TAGSTREAM_PORT: 8000
      TAGSTREAM_REQUIRE_KEYS: "true"
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}
    ports: ["127.0.0.1:${GATEWAY_PORT:-8000}:8000"]

  tokenizer: {<<: *service, command: [run, tokenizer]}
  scorer: {<<: *service, command: [run, scorer]}
  decider: {<<: *service, command: [run, decider]}
  learner: {<<: *service, command: [run, learner]}
  publisher: {<<: *service, command: [run, publisher]}
  answerer: {<<: *service, command: [run, answerer]}

  kafka:
    <<: *container
    image: apache/kafka:4.2.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:19093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # SERVICES is for the other containers, and SITE for a client on the host.
      KAFKA_LISTENERS: SERVICES://:19092,SITE://:9092,CONTROLLER://127.0.0.1:19093
      KAFKA_ADVERTISED_LISTENERS: SERVICES://kafka:19092,SITE://127.0.0.1:${KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: SERVICES:PLAINTEXT,SITE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: SERVICES
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:${KAFKA_PORT:-9092}:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "127.0.0.1:19092"]
      interval: 20s
      timeout: 20s
      start_period: 2m

  redis:
    <<: *container
    image: redis:8.8.1-alpine
    command: [
      redis-server, --appendonly, "yes", --save, "", --maxmemory-policy, noeviction, --hash-max-listpack-entries, "64",
      --requirepass, *redis-password,
    ]
    environment:
      REDISCLI_AUTH: *redis-password
    volumes: [redis:/data]
    healthcheck:
      # redis-cli also exits with 0 when the answer is an error, such as LOADING.
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      start_period: 5m

  prometheus:
    <<: *container
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]
      interval: 10s
      start_period: 2m

  grafana:
    <<: *container
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env, as .env.example shows}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tagstream.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      start_period: 2m

volumes:
  kafka:
  redis:
  snapshots:
  prometheus:
  grafana:
