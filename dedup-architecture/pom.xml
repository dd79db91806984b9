<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.github.kafkadedup</groupId>
    <artifactId>kafka-dedup</artifactId>
    <version>0.1.0-SNAPSHOT</version>
  </parent>
  <artifactId>dedup-architecture</artifactId>
  <description>Tests that hold the layers of all modules. Not published.</description>

  <properties>
    <maven.install.skip>true</maven.install.skip>
    <maven.javadoc.skip>true</maven.javadoc.skip>
  </properties>

  <dependencies>
    <!-- These make Maven build the other modules first. The tests read their target/classes. -->
    <dependency>
      <groupId>io.github.kafkadedup</groupId>
      <artifactId>dedup-web</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.github.kafkadedup</groupId>
      <artifactId>dedup-cli</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.github.kafkadedup</groupId>
      <artifactId>dedup-bench</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.tngtech.archunit</groupId>
      <artifactId>archunit</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
