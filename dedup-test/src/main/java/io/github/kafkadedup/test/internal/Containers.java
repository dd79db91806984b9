package io.github.kafkadedup.test.internal;

import io.github.kafkadedup.test.SqlAccess;
import java.net.InetSocketAddress;
import org.testcontainers.containers.GenericContainer;
import org.testcontainers.kafka.KafkaContainer;
import org.testcontainers.mysql.MySQLContainer;
import org.testcontainers.postgresql.PostgreSQLContainer;

/** The shared servers as containers, which Testcontainers removes when the JVM ends. */
public final class Containers {
    private Containers() {}

    public static String kafka(boolean createsTopics) {
        KafkaContainer kafka = new KafkaContainer("apache/kafka:4.1.0")
                .withEnv("KAFKA_AUTO_CREATE_TOPICS_ENABLE", String.valueOf(createsTopics));
        kafka.start();
        return kafka.getBootstrapServers();
    }

    public static InetSocketAddress redis() {
        return start(new GenericContainer<>("redis:7.4").withExposedPorts(6379));
    }

    public static SqlAccess postgresql() {
        PostgreSQLContainer server =
                new PostgreSQLContainer("postgres:17").withCommand("postgres", "-c", "max_connections=400");
        return new SqlAccess(start(server), server.getUsername(), server.getPassword());
    }

    public static SqlAccess mysql() {
        MySQLContainer server = new MySQLContainer("mysql:8.4").withCommand("--max-connections=400");
        return new SqlAccess(start(server), "root", server.getPassword());
    }

    private static InetSocketAddress start(GenericContainer<?> container) {
        container.start();
        return new InetSocketAddress(container.getHost(), container.getFirstMappedPort());
    }
}
