package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.AppenderBase;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.metrics.HealthReport;
import io.github.kafkadedup.kafka.Listeners.Plain;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.Topics;
import io.github.kafkadedup.test.internal.KafkaBroker;
import io.github.kafkadedup.test.internal.ServerProcess;
import io.github.kafkadedup.test.internal.Workspace;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;

/** A broker with TLS, SASL and ACLs. The application logs in as {@code service}, and has what each test grants it. */
class SecureBrokerTest {
    private static final String SETTINGS = """
            listeners=PLAINTEXT://%1$s,CONTROLLER://%2$s,SASL_SSL://SECURE
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
            sasl.enabled.mechanisms=PLAIN
            listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_service="secret";
            ssl.keystore.location=KEYS
            ssl.keystore.password=changeit
            authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
            super.users=User:ANONYMOUS
            """;
    private static final Workspace WORKSPACE = new Workspace("secure");
    private static final String ADDRESS =
            Loopback.HOST + ":" + Loopback.freeAddress().getPort();
    private static final String KEYS = WORKSPACE.resolve("keys.p12").toString();
    private static Topics topics;

    @AutoClose
    private final App app = new App(DatabaseKind.POSTGRESQL, ADDRESS, topics)
            .withShortWaits()
            .partitions(1)
            .with("spring.kafka.security.protocol", "SASL_SSL")
            .with("spring.kafka.properties[sasl.mechanism]", "PLAIN")
            .with(
                    "spring.kafka.properties[sasl.jaas.config]",
                    "org.apache.kafka.common.security.plain.PlainLoginModule required username=service password=secret;")
            .with("spring.kafka.properties[ssl.truststore.location]", KEYS)
            .with("spring.kafka.properties[ssl.truststore.password]", "changeit");

    private final String compensation = app.name + ".compensation";

    @BeforeAll
    static void startBroker() {
        List<String> keytool = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "keytool").toString(), "-keystore", KEYS));
        keytool.addAll(List.of(
                "-genkeypair -keyalg EC -storepass changeit -dname CN=broker -ext SAN=ip:127.0.0.1".split(" ", -1)));
        assertThat(new ServerProcess(keytool, WORKSPACE.resolve("keytool.log")).awaitExit())
                .isZero();
        KafkaBroker broker = WORKSPACE.own(
                KafkaBroker.start(SETTINGS.replace("SECURE", ADDRESS).replace("KEYS", KEYS)));
        topics = WORKSPACE.own(new Topics(broker.bootstrapServers()));
    }

    @AfterAll
    static void stopBroker() {
        WORKSPACE.close();
    }

    private static AclBinding permission(ResourceType type, String name, AclOperation operation) {
        return new AclBinding(
                new ResourcePattern(type, name, PatternType.LITERAL),
                new AccessControlEntry("User:service", "*", operation, AclPermissionType.ALLOW));
    }

    private static void grant(ResourceType type, String name, AclOperation operation) {
        AclBinding permission = permission(type, name, operation);
        topics.admin().createAcls(List.of(permission));
        eventually(() -> assertThat(topics.admin()
                        .describeAcls(permission.toFilter())
                        .values()
                        .get())
                .hasSize(1));
    }

    @BeforeEach
    void grantWhatAnyConsumerHas() {
        grant(ResourceType.TOPIC, app.name, AclOperation.READ);
        grant(ResourceType.GROUP, app.name, AclOperation.READ);
    }

    private String health() {
        return HealthReport.of(app.context.getBean(Deduplicator.class)).toString();
    }

    @Test
    void thePermissionsThatTheManualListsAreEnoughForEverything() {
        grant(ResourceType.TOPIC, app.name, AclOperation.DESCRIBE_CONFIGS);
        grant(ResourceType.TOPIC, compensation, AclOperation.CREATE);
        grant(ResourceType.TOPIC, compensation, AclOperation.WRITE);
        app.script.fail("b", 5);

        assertThat(app.send("a", "a", "b").start(Plain.class).drained()).containsExactly("a");

        assertThat(App.header(app.awaitRecords(compensation, 1).get(0), "dedup-payload"))
                .isEqualTo("original");
        assertThat(app.operator().scope(app.name).retention()).isEqualTo(Duration.ofDays(15));
        assertThat(app.replayed()).containsExactly("a", "b");
        assertThat(health()).contains("status=UP");
    }

    @Test
    void aPrincipalThatMayOnlyReadCostsOneLineAndShowsInHealthUntilItMayWrite() {
        List<String> lines = new CopyOnWriteArrayList<>();
        AppenderBase<ILoggingEvent> log = new AppenderBase<>() {
            @Override
            protected void append(ILoggingEvent event) {
                String line = event.getFormattedMessage();
                boolean warns = event.getLevel().isGreaterOrEqual(ch.qos.logback.classic.Level.WARN);
                // No other test's producer is ever refused anything.
                if ((warns && line.contains(compensation)) || line.matches("(?is)\\[Producer .*authoriz.*")) {
                    lines.add(line);
                }
            }
        };
        var root = (ch.qos.logback.classic.Logger) LoggerFactory.getLogger("ROOT");
        ((ch.qos.logback.classic.Logger) LoggerFactory.getLogger("org.apache.kafka.clients"))
                .setLevel(ch.qos.logback.classic.Level.INFO);
        log.start();
        root.addAppender(log);
        try {
            app.script.fail("a", 5);
            assertThat(app.send("a", "b").start(Plain.class).drained()).containsExactly("b");
            AtomicInteger tries = new AtomicInteger();
            app.faults.intercept(call -> {
                if (call.updates("dedup_case") && call.filtersBy("publish_ms")) {
                    tries.incrementAndGet();
                }
                return call.proceed();
            });
            eventually(() -> {
                assertThat(health()).contains("DEGRADED", compensation);
                assertThat(tries).hasValueGreaterThan(2);
            });
        } finally {
            root.detachAppender(log);
            ((ch.qos.logback.classic.Logger) LoggerFactory.getLogger("org.apache.kafka.clients")).setLevel(null);
        }
        assertThat(lines.size()).as("log lines").isEqualTo(1);
        assertThat(app.operator().scope(app.name).retention()).isNull();

        topics.create(compensation, 1);
        grant(ResourceType.TOPIC, compensation, AclOperation.WRITE);

        app.awaitRecords(compensation, 1);
        eventually(() -> assertThat(health()).contains("status=UP"));
    }

    /** The listener keeps the connection that it has, and a new client cannot make one. */
    @Test
    void aReReadThatKeepsFailingDoesNotStallThePartition() throws IOException {
        Path trusted = Files.copy(Path.of(KEYS), WORKSPACE.resolve(app.name));
        app.with("spring.kafka.properties[ssl.truststore.location]", trusted.toString());
        app.send("a").start(Plain.class).drained();
        app.script.fail("b", 1000);

        Files.delete(trusted);

        assertThat(app.send("b", "c").drained()).containsExactly("a", "c");
        assertThat(app.openCases()).singleElement().matches(parked -> parked.kept() == Original.Kept.IN_HAND);
        app.script.heal();
        assertThat(app.replayed()).containsExactly("a", "c", "b");
    }
}
