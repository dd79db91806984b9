<?xml version="1.0" encoding="UTF-8"?>
<!-- It has no parent, whose versions of other libraries would come along. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.github.kafkadedup</groupId>
  <artifactId>dedup-bom</artifactId>
  <version>0.1.0-SNAPSHOT</version>
  <packaging>pom</packaging>
  <description>One version for all of kafka-dedup.</description>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>io.github.kafkadedup</groupId>
        <artifactId>dedup-core</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.github.kafkadedup</groupId>
        <artifactId>dedup-kafka</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.github.kafkadedup</groupId>
        <artifactId>dedup-web</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.github.kafkadedup</groupId>
        <artifactId>dedup-stream</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.github.kafkadedup</groupId>
        <artifactId>dedup-test</artifactId>
        <version>${project.version}</version>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <build>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-clean-plugin</artifactId>
          <version>3.5.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-install-plugin</artifactId>
          <version>3.2.0</version>
        </plugin>
        <plugin>
          <!-- Only so that "mvn spotless:apply" finds it in every module. -->
          <groupId>com.diffplug.spotless</groupId>
          <artifactId>spotless-maven-plugin</artifactId>
          <version>3.11.0</version>
        </plugin>
      </plugins>
    </pluginManagement>
  </build>
</project>
