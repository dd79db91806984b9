# The demo service and what it needs: docker compose -f docker/compose.yaml up --build --wait
# Every port is bound to 127.0.0.1, and the password and token are for this machine only.

x-health: &health
  interval: 3s
  timeout: 10s
  retries: 40

x-demo-image: &demo-image
  build:
    context: ..
    dockerfile: docker/Dockerfile

services:
  kafka:
    image: apache/kafka:4.1.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      <<: *health
      test: /opt/kafka/bin/kafka-broker-api-versions.sh --bootstrap-server localhost:19092

  postgres:
    image: postgres:17
    ports: ["127.0.0.1:5432:5432"]
    environment:
      POSTGRES_USER: payments
      POSTGRES_PASSWORD: payments
    healthcheck:
      <<: *health
      test: pg_isready --host 127.0.0.1 --username payments

  redis:
    image: redis:7.4
    ports: ["127.0.0.1:6379:6379"]
    healthcheck:
      <<: *health
      test: redis-cli ping

  gateway:
    <<: *demo-image
    entrypoint:
      - java
      - -Dloader.main=io.github.kafkadedup.demo.StandInGateway
      - -cp
      - /demo-consumer.jar
      - org.springframework.boot.loader.launch.PropertiesLauncher
    command: ["0.0.0.0", "8081", "http://payments:8080", "local-token"]
    healthcheck:
      <<: *health
      test: ["CMD", "bash", "-c", "</dev/tcp/127.0.0.1/8081"]

  payments:
    <<: *demo-image
    ports: ["127.0.0.1:8080:8080"]
    environment:
      SERVER_ADDRESS: 0.0.0.0
      SPRING_KAFKA_BOOTSTRAP_SERVERS: kafka:19092
      SPRING_DATASOURCE_URL: jdbc:postgresql://postgres:5432/payments
      SPRING_DATASOURCE_PASSWORD: payments
      SPRING_DATA_REDIS_HOST: redis
      GATEWAY_URL: http://gateway:8081
      GATEWAY_TOKEN: local-token
    depends_on:
      kafka: { condition: service_healthy }
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }
      gateway: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: ["CMD", "bash", "-c", "</dev/tcp/127.0.0.1/8080"]
