package io.github.kafkadedup.test.internal;

import static io.github.kafkadedup.test.Conditions.eventually;

import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.Topics;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import kafka.tools.StorageTool;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Utils;
import org.junit.jupiter.api.Assertions;
import org.springframework.util.Assert;

/** One Apache Kafka broker in a process of its own. It creates no topic unasked. */
public final class KafkaBroker implements AutoCloseable {
    private static final String SETTINGS = """
            process.roles=broker,controller
            node.id=1
            listeners=PLAINTEXT://%1$s,CONTROLLER://%2$s
            controller.listener.names=CONTROLLER
            controller.quorum.voters=1@%2$s
            log.dirs=%3$s
            auto.create.topics.enable=false
            offsets.topic.replication.factor=1
            offsets.topic.num.partitions=1
            transaction.state.log.replication.factor=1
            transaction.state.log.min.isr=1
            transaction.state.log.num.partitions=1
            group.initial.rebalance.delay.ms=0
            group.min.session.timeout.ms=1000
            group.coordinator.append.linger.ms=0
            group.consumer.min.heartbeat.interval.ms=500
            group.consumer.heartbeat.interval.ms=500
            broker.heartbeat.interval.ms=500
            broker.session.timeout.ms=6000
            log.index.size.max.bytes=1048576
            """;

    // The broker shares its class path with whoever starts it, and Logback's default is to print everything.
    private static final String WARNINGS_ONLY = """
            <configuration>
              <appender name="out" class="ch.qos.logback.core.ConsoleAppender">
                <encoder><pattern>%level %logger %msg%n</pattern></encoder>
              </appender>
              <root level="WARN"><appender-ref ref="out"/></root>
            </configuration>
            """;

    private final Workspace workspace = new Workspace("kafka");
    private final InetSocketAddress address = Loopback.freeAddress();
    private final ServerProcess process;

    private final String controller;
    private final String clusterId;

    private KafkaBroker(String more, String controller, String clusterId) throws IOException {
        this.controller = controller;
        this.clusterId = clusterId;
        String data = workspace.resolve("data").toString().replace('\\', '/');
        Path settings = Files.writeString(
                workspace.resolve("server.properties"),
                (SETTINGS + more).formatted(bootstrapServers(), controller, data));
        Path logging = Files.writeString(workspace.resolve("logback.xml"), WARNINGS_ONLY);
        process = workspace.own(ServerProcess.java(
                Main.class,
                List.of(
                        "-Xmx768m",
                        "-XX:TieredStopAtLevel=1",
                        "-XX:+UseSerialGC",
                        "-Dlogback.configurationFile=" + logging),
                List.of(settings.toString(), clusterId),
                workspace.resolve("kafka.log")));
    }

    public static KafkaBroker start() {
        return start("");
    }

    /** Starts it with more lines of settings, in which {@code %1$s} and {@code %2$s} are its two own listeners. */
    public static KafkaBroker start(String more) {
        return start(
                more,
                Loopback.HOST + ":" + Loopback.freeAddress().getPort(),
                Uuid.randomUuid().toString());
    }

    /** Starts one more broker in this one's cluster. This one stays its only controller, and has the number 1. */
    public KafkaBroker another(int number) {
        return start("process.roles=broker\nlisteners=PLAINTEXT://%1$s\nnode.id=" + number, controller, clusterId);
    }

    private static KafkaBroker start(String more, String controller, String clusterId) {
        try {
            KafkaBroker broker = new KafkaBroker(more, controller, clusterId);
            broker.awaitReady();
            return broker;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private void awaitReady() {
        process.awaitListening(address);
        try (Topics topics = new Topics(bootstrapServers())) {
            eventually(() -> Assertions.assertFalse(
                    topics.admin().describeCluster().nodes().get().isEmpty(), "the broker has not registered"));
        }
    }

    public String bootstrapServers() {
        return Loopback.HOST + ":" + address.getPort();
    }

    public void crash() {
        process.kill();
    }

    public void restart() {
        process.restart();
        awaitReady();
    }

    @Override
    public void close() {
        workspace.close();
    }

    static final class Main {
        private Main() {}

        public static void main(String[] args) throws IOException {
            String[] format = {"format", "--ignore-formatted", "--config", args[0], "--cluster-id", args[1]};
            Assert.state(StorageTool.execute(format, System.out) == 0, "Could not format the broker's storage");
            KafkaRaftServer server = new KafkaRaftServer(KafkaConfig.fromProps(Utils.loadProps(args[0])), Time.SYSTEM);
            server.startup();
            server.awaitShutdown();
        }
    }
}
