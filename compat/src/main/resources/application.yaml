spring:
  main.banner-mode: "off"
  sql.init.mode: always
  kafka.consumer.auto-offset-reset: earliest
server: { address: 127.0.0.1, port: 0 }
management:
  endpoints.web.exposure.include: health,metrics
  endpoint.health.show-details: always
dedup:
  jdbc.initialize-schema: always
  reconcile-after: 0s
  retry.back-off: 10ms
logging.level:
  root: error
  io.github.kafkadedup.core.Deduplicator: info
