<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.github.kafkadedup</groupId>
    <artifactId>kafka-dedup</artifactId>
    <version>0.1.0-SNAPSHOT</version>
  </parent>
  <artifactId>dedup-stream</artifactId>
  <description>Finds Spring Cloud Stream's bindings for dedup-kafka, which brings it along.</description>

  <dependencies>
    <dependency>
      <groupId>io.github.kafkadedup</groupId>
      <artifactId>dedup-core</artifactId>
    </dependency>
    <dependency>
      <groupId>org.springframework.kafka</groupId>
      <artifactId>spring-kafka</artifactId>
    </dependency>
    <dependency>
      <groupId>org.springframework.cloud</groupId>
      <artifactId>spring-cloud-stream-binder-kafka</artifactId>
      <optional>true</optional>
    </dependency>
  </dependencies>
</project>
