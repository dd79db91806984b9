package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.test.internal.FaultyDataSource;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import javax.management.JMException;
import javax.management.ObjectName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.beans.factory.support.BeanDefinitionRegistryPostProcessor;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.context.EnvironmentAware;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.Environment;
import org.springframework.core.env.PropertySource;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.messaging.converter.MessageConversionException;

/** It counts this process's threads, so no other test may run beside it. */
@Isolated
class IdleTest {
    private static final int SCOPES = 50;

    /** Each instance has a scope and a topic of its own, named by a placeholder that counts. */
    static class Numbered {
        @KafkaListener(topics = "${topic}", groupId = "${next}")
        @Deduplicated(scope = "${next}", effects = TRANSACTIONAL)
        public void on(String value) {
            throw new MessageConversionException("unreadable");
        }
    }

    static class Fifty implements BeanDefinitionRegistryPostProcessor, EnvironmentAware {
        @Override
        public void setEnvironment(Environment environment) {
            AtomicInteger number = new AtomicInteger();
            ((ConfigurableEnvironment) environment).getPropertySources().addFirst(new PropertySource<>("next") {
                @Override
                public Object getProperty(String name) {
                    return name.equals("next")
                            ? environment.getProperty("topic") + "-" + number.incrementAndGet()
                            : null;
                }
            });
        }

        @Override
        public void postProcessBeanDefinitionRegistry(BeanDefinitionRegistry registry) {
            IntStream.range(0, SCOPES)
                    .forEach(i ->
                            registry.registerBeanDefinition("listener" + i, new RootBeanDefinition(Numbered.class)));
        }
    }

    private static long threads(String prefix) {
        return Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().startsWith(prefix))
                .count();
    }

    private static void awaitScans(List<FaultyDataSource.Execution> statements, int count) {
        eventually(() -> assertThat(statements)
                .filteredOn(FaultyDataSource.Execution::scans)
                .hasSizeGreaterThanOrEqualTo(count));
    }

    @Test
    void fiftyScopesShareOneAdminClientOneProducerAndOneStatementASecond() {
        try (App app = new App().send("a")) {
            long admins = threads("kafka-admin-client-thread");
            long producers = threads("kafka-producer-network-thread");
            app.start(Fifty.class);
            eventually(() -> assertThat(app.db.number(
                            "SELECT COUNT(*) FROM dedup_case WHERE publish_ms IS NULL AND due_ms IS NULL"))
                    .isEqualTo(SCOPES));
            app.awaitFirstPurge();
            eventually(() -> assertThat(app.db.number("SELECT SUM(passed) FROM dedup_progress"))
                    .isEqualTo(SCOPES));
            List<FaultyDataSource.Execution> statements = new CopyOnWriteArrayList<>();
            app.faults.intercept(call -> {
                statements.add(call);
                return call.proceed();
            });

            // Each scope that has just published looks once more, and those looks may still be queued.
            awaitScans(statements, 2);
            statements.clear();

            awaitScans(statements, 5);

            Predicate<FaultyDataSource.Execution> looksForListeners =
                    call -> call.sql().contains("COALESCE(application");
            assertThat(statements).filteredOn(looksForListeners).hasSizeLessThan(2);
            assertThat(statements).filteredOn(looksForListeners.negate()).hasSizeLessThan(10);
            assertThat(threads("kafka-admin-client-thread") - admins).isOne();
            assertThat(threads("kafka-producer-network-thread") - producers).isOne();
        }
    }

    private static List<String> clientsAndLanes() {
        return Thread.getAllStackTraces().keySet().stream()
                .map(Thread::getName)
                .filter(name -> name.matches("kafka-.*|dedup-tenant-.*"))
                .toList();
    }

    /** Each client registers itself here, and a consumer has no thread that would show it. */
    private static Set<ObjectName> registeredClients() throws JMException {
        return ManagementFactory.getPlatformMBeanServer().queryNames(new ObjectName("kafka.*:type=app-info,*"), null);
    }

    @Test
    void listenersThatComeAndGoLeaveNoThreadOrClient() throws Exception {
        Set<Thread> beforeStart = Thread.getAllStackTraces().keySet();
        try (App app = new App()
                .withShortWaits()
                .with("dedup.scopes.tenant.opened-later", true)
                .with("dedup.scopes.tenant.parallelism", 4)) {
            app.start(ListenersPerTenant.Tenant.class);
            ListenersPerTenant tenants = new ListenersPerTenant(app);
            List<String> threads = clientsAndLanes();
            Set<ObjectName> clients = registeredClients();

            for (int round = 1; round <= 3; round++) {
                int cases = round;
                app.script.fail("a " + round, 5);
                tenants.send(tenants.add("a", "tenant"), "" + round);
                eventually(() -> assertThat(app.db.number("SELECT COUNT(*) FROM dedup_case WHERE publish_ms IS NULL"))
                        .isEqualTo(cases));
                assertThat(registeredClients()).hasSizeGreaterThan(clients.size() + 2);
                tenants.remove("a");

                eventually(() -> {
                    assertThat(clientsAndLanes()).isSubsetOf(threads);
                    assertThat(registeredClients()).isSubsetOf(clients);
                });
            }
        }

        eventually(() -> assertThat(Thread.getAllStackTraces().keySet())
                .filteredOn(thread -> !beforeStart.contains(thread))
                .map(Thread::getName)
                .noneMatch(name -> name.startsWith("dedup-")));
    }
}
