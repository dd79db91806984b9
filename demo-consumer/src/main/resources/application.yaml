# Point it elsewhere with the usual Spring settings, such as SPRING_KAFKA_BOOTSTRAP_SERVERS and SPRING_DATASOURCE_URL.
spring:
  application.name: payments
  datasource:
    url: jdbc:postgresql://localhost:5432/payments
    username: payments
  sql.init.mode: always
  kafka:
    consumer.auto-offset-reset: earliest
    producer:
      value-serializer: org.springframework.kafka.support.serializer.JacksonJsonSerializer
      properties.spring.json.add.type.headers: false

server.address: 127.0.0.1

dedup:
  jdbc.initialize-schema: always

# gateway.token, which the gateway's callbacks must carry, has no default.
gateway.url: http://localhost:8081

management:
  endpoints.web.exposure.include: health,prometheus
  endpoint.health.show-details: always

logging.level.org.apache.kafka: warn
