<configuration>
  <appender name="file" class="ch.qos.logback.core.FileAppender">
    <file>dedup-bench/target/bench.log</file>
    <encoder>
      <pattern>%d{HH:mm:ss.SSS} %-5level [%thread] %logger{0} %msg%n%ex{5}</pattern>
    </encoder>
  </appender>
  <logger name="org.apache.kafka" level="ERROR"/>
  <root level="WARN">
    <appender-ref ref="file"/>
  </root>
</configuration>
