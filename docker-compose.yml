# Kafka, and pledger's roles as separate processes. See docs/brokers.md.
# Put PLEDGER_API_TOKEN and a provider's webhook secret in .env, then: docker compose up -d --build
name: pledger

x-pledger: &pledger
  build: .
  restart: unless-stopped
  stop_grace_period: 40s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    kafka: {condition: service_healthy}

# A name with no value is passed on only if .env or the shell sets it.
x-settings: &settings
  PLEDGER_BROKERS: kafka:9092
  PLEDGER_TOPIC_PREFIX:
  PLEDGER_PARTITIONS:
  PLEDGER_TEST_MODE:
  PLEDGER_LOG_LEVEL:
  PLEDGER_LOG_FORMAT:

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    stop_grace_period: 1m
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:9092,HOST://:9094,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # Kafka relies on replicas, not fsync. With one broker, a power cut would lose acknowledged events.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
    ports: ["127.0.0.1:9092:9094"]
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:9092"]
      interval: 15s
      timeout: 15s
      start_period: 2m

  ingest:
    <<: *pledger
    environment:
      <<: *settings
      PLEDGER_ROLES: ingest
      PLEDGER_STRIPE_WEBHOOK_SECRET:
      PLEDGER_RAZORPAY_WEBHOOK_SECRET:
      PLEDGER_PAYPAL_WEBHOOK_ID:
      PLEDGER_PAYPAL_API_URL:
    ports: ["8080:8080"]
    volumes: [ingest:/data]
    healthcheck:
      test: [CMD, pledger, ready, --url, "http://127.0.0.1:8080"]

  processor:
    <<: *pledger
    environment:
      <<: *settings
      PLEDGER_ROLES: processor
    volumes: [processor:/data]
    healthcheck: &ready
      test: [CMD, pledger, ready, --url, "http://127.0.0.1:8081"]

  views:
    <<: *pledger
    environment:
      <<: *settings
      PLEDGER_ROLES: views,reconciler,notifier
      PLEDGER_VIEWS_ADDR: 0.0.0.0:8081
      PLEDGER_API_TOKEN: ${PLEDGER_API_TOKEN:-}
      PLEDGER_READ_TOKEN:
      PLEDGER_STRIPE_API_KEY:
      PLEDGER_PAYPAL_CLIENT_ID:
      PLEDGER_PAYPAL_CLIENT_SECRET:
      PLEDGER_PAYPAL_API_URL:
      PLEDGER_RAZORPAY_KEY_ID:
      PLEDGER_RAZORPAY_KEY_SECRET:
      PLEDGER_RECONCILE_EVERY:
      PLEDGER_NOTIFY_URL:
      PLEDGER_NOTIFY_SECRET:
      PLEDGER_NOTIFY_DELAY:
      PLEDGER_NOTIFY_LATE_DELAY:
      PLEDGER_NOTIFY_MAX_AGE:
      PLEDGER_NOTIFY_FROM:
    ports: ["127.0.0.1:8081:8081"]
    volumes: [views:/data]
    healthcheck: *ready

volumes:
  kafka: # the ledger; the others are caches
  ingest:
  processor:
  views:
