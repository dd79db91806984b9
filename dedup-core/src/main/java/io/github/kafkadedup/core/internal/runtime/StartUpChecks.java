package io.github.kafkadedup.core.internal.runtime;

import com.fasterxml.jackson.annotation.JsonAutoDetect;
import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.internal.json.Json;
import io.github.kafkadedup.core.internal.store.WorkTransaction;
import java.sql.SQLException;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.util.Assert;

/** Start-up checks of what the library would otherwise find out in the middle of a payment. */
final class StartUpChecks {
    private StartUpChecks() {}

    static void check(DataSource dataSource, DedupSettings settings, boolean hasRedis) {
        requireJackson();
        Assert.isTrue(settings.getLock().getTtl().toMillis() > 0, "dedup.lock.ttl must be positive");
        Assert.isTrue(settings.getMaxHeld() > 0, "dedup.max-held must be at least 1");
        Assert.isTrue(
                hasRedis || settings.getLock().getType() != DedupSettings.LockType.REDIS,
                "dedup.lock.type is redis, but there is no RedisConnectionFactory."
                        + " Add spring-boot-starter-data-redis, or set it to none");
        Assert.state(
                settings.getJdbc().isSinglePrimary() || !routes(dataSource),
                "The data source routes between databases. The transaction begins before the listener can pick one, so"
                        + " its rows would go to the default database. Set dedup.jdbc.data-source to a data source of one"
                        + " database or, if every route that writes reaches the same primary, set"
                        + " dedup.jdbc.single-primary=true");
    }

    /** Returns the first of the candidates whose transactions cover the data source. */
    static PlatformTransactionManager transactionManager(
            List<PlatformTransactionManager> candidates, DataSource dataSource) {
        if (candidates.isEmpty()) {
            return new JdbcTransactionManager(dataSource);
        }
        return candidates.stream()
                .filter(candidate -> WorkTransaction.covers(candidate, dataSource))
                .findFirst()
                .orElseThrow(() -> new IllegalStateException("The inbox and the transaction manager use different data"
                        + " sources, so they could not commit together. Set dedup.jdbc.data-source and"
                        + " dedup.jdbc.transaction-manager to a pair that belongs together"));
    }

    private static boolean routes(DataSource dataSource) {
        // By name, because libraries for several data sources bring a base class of their own.
        if (Stream.<Class<?>>iterate(dataSource.getClass(), Objects::nonNull, Class::getSuperclass)
                .anyMatch(type -> type.getSimpleName().endsWith("RoutingDataSource"))) {
            return true;
        }
        DataSource inner = dataSource instanceof DelegatingDataSource wrapper ? wrapper.getTargetDataSource() : null;
        try {
            return inner != null ? routes(inner) : dataSource.isWrapperFor(AbstractRoutingDataSource.class);
        } catch (SQLException | UnsupportedOperationException cannotBeUnwrapped) {
            return false;
        }
    }

    /** Jackson 3 shares its annotations with Jackson 2, whose version Spring Boot 3 sets, and loads them on first use. */
    private static void requireJackson() {
        try {
            Json.read(Json.write(new Original.Header("", null)), Original.Header.class);
        } catch (LinkageError e) {
            throw new IllegalStateException(
                    "kafka-dedup needs com.fasterxml.jackson.core:jackson-annotations 2.21 or later, and Jackson 3.1, but"
                            + " the class path has jackson-annotations "
                            + JsonAutoDetect.class.getPackage().getImplementationVersion()
                            + ". Use Spring Boot 3.5.16 or later, or declare jackson-annotations 2.21 as a dependency",
                    e);
        }
    }
}
