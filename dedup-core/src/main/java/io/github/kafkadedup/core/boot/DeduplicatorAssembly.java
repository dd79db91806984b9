package io.github.kafkadedup.core.boot;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.RedisLock;
import io.github.kafkadedup.core.Tenants;
import io.github.kafkadedup.core.internal.runtime.Engines;
import java.util.Arrays;
import java.util.Objects;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.env.Environment;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.util.ClassUtils;

/** Finds the application's data source, transaction manager and Redis, and builds the deduplicator from them. */
record DeduplicatorAssembly(ConfigurableListableBeanFactory beans, DedupSettings settings) {
    private static final String BEAN = "deduplicator";

    Deduplicator build() {
        Deduplicator.Builder builder = Deduplicator.builder(dataSource())
                .settings(settings)
                .jsonMapper(jsonMapper())
                .tenants(beans.getBeanProvider(Tenants.class).getIfAvailable())
                .application(beans.getBean(Environment.class).getProperty("spring.application.name"))
                .transactionManager(transactionManagers().toArray(PlatformTransactionManager[]::new));
        if (settings.getLock().getType() != DedupSettings.LockType.NONE
                && ClassUtils.isPresent(
                        "org.springframework.data.redis.connection.RedisConnectionFactory",
                        beans.getBeanClassLoader())) {
            Redis.addLock(builder, beans, settings);
        }
        // So that these are closed only after the last attempt has ended.
        for (String name : beans.getBeanNamesForType(DataSource.class)) {
            beans.registerDependentBean(name, BEAN);
        }
        Deduplicator deduplicator = builder.build();
        if (ModulithEvents.areStored(beans)) {
            Engines.of(deduplicator).hooks().leaveOut(new ModulithEvents(beans));
        }
        return deduplicator;
    }

    private DataSource dataSource() {
        String name = settings.getJdbc().getDataSource();
        DataSource chosen = name != null
                ? beans.getBean(name, DataSource.class)
                : beans.getBeanProvider(DataSource.class).getIfUnique();
        if (chosen == null) {
            throw new IllegalStateException("There are several data sources, "
                    + Arrays.toString(beans.getBeanNamesForType(DataSource.class))
                    + ". Set dedup.jdbc.data-source to the one that the listeners write to");
        }
        return chosen;
    }

    /** Spring Boot 4 has one of Jackson 3, and Boot 3 one of Jackson 2. */
    private @Nullable Object jsonMapper() {
        ClassLoader loader = beans.getBeanClassLoader();
        return Stream.of(
                        "tools.jackson.databind.json.JsonMapper",
                        "tools.jackson.databind.ObjectMapper",
                        "com.fasterxml.jackson.databind.ObjectMapper")
                .filter(type -> ClassUtils.isPresent(type, loader))
                .map(type -> beans.getBeanProvider(ClassUtils.resolveClassName(type, loader))
                        .getIfUnique())
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }

    /** The primary one comes first, since that is what a plain {@code @Transactional} means. */
    private Stream<PlatformTransactionManager> transactionManagers() {
        String name = settings.getJdbc().getTransactionManager();
        if (name != null) {
            return Stream.of(beans.getBean(name, PlatformTransactionManager.class));
        }
        ObjectProvider<PlatformTransactionManager> all = beans.getBeanProvider(PlatformTransactionManager.class);
        Stream<PlatformTransactionManager> managers =
                Stream.concat(Stream.ofNullable(all.getIfUnique()), all.orderedStream());
        return managers.distinct().filter(manager -> !isForKafka(manager));
    }

    private static boolean isForKafka(PlatformTransactionManager manager) {
        return ClassUtils.getAllInterfacesAsSet(manager).stream()
                .anyMatch(type -> type.getSimpleName().equals("KafkaAwareTransactionManager"));
    }

    private static final class Redis {
        private Redis() {}

        static void addLock(
                Deduplicator.Builder builder, ConfigurableListableBeanFactory beans, DedupSettings settings) {
            beans.getBeanProvider(RedisConnectionFactory.class)
                    .ifUnique(connections -> builder.lock(new RedisLock(connections, settings.getLock())));
        }
    }
}
