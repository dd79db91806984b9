package io.github.kafkadedup.core.internal.runtime;

import com.fasterxml.jackson.annotation.JsonAutoDetect;
import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.json.Json;
import io.github.kafkadedup.core.internal.transaction.JpaWork;
import io.github.kafkadedup.core.internal.transaction.SpringTransactions;
import io.github.kafkadedup.core.spi.content.Text;
import java.sql.SQLException;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.util.Assert;
import tools.jackson.databind.cfg.PackageVersion;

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

    static void requireStatementsAccepted(Runnable statements) {
        try {
            statements.run();
        } catch (InboxException e) {
            throw !Trouble.isRefusal(e)
                    ? e
                    : new IllegalStateException(
                            "The library's statements are refused: "
                                    + Text.line(
                                            String.valueOf(NestedExceptionUtils.getMostSpecificCause(e)
                                                    .getMessage()),
                                            300)
                                    + ". Its user needs SELECT, INSERT, UPDATE and DELETE on every dedup_ table. A filter in front of the database, such as"
                                    + " Druid's wall, has to let them through, several in one among them",
                            e);
        }
    }

    /** Returns the first of the candidates whose transactions cover the data source. */
    static PlatformTransactionManager transactionManager(
            List<PlatformTransactionManager> candidates, DataSource dataSource, DedupSettings settings) {
        if (candidates.isEmpty()) {
            return new JdbcTransactionManager(dataSource);
        }
        return candidates.stream()
                .filter(candidate -> SpringTransactions.covers(withOneTenant(candidate, settings), dataSource))
                .findFirst()
                .orElseThrow(() -> new IllegalStateException("The inbox and the transaction manager use different data"
                        + " sources, so they could not commit together. Set dedup.jdbc.data-source and"
                        + " dedup.jdbc.transaction-manager to a pair that belongs together"));
    }

    private static PlatformTransactionManager withOneTenant(
            PlatformTransactionManager manager, DedupSettings settings) {
        JpaWork jpa = JpaWork.of(manager);
        Assert.state(
                jpa == null || settings.getJdbc().isSinglePrimary() || !jpa.isMultiTenant(),
                "Hibernate's multi-tenancy is on. The transaction begins before the listener can name its tenant, so its rows"
                        + " would go to the default tenant. Set dedup.jdbc.transaction-manager to a manager without tenants or, if the"
                        + " tenant is set before the listener is called and all tenants are in one database, set dedup.jdbc.single-primary=true");
        return manager;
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
                    wrongJackson(
                            PackageVersion.VERSION,
                            JsonAutoDetect.class.getPackage().getImplementationVersion()),
                    e);
        }
    }

    /** Jackson 3.0 goes with annotations 2.20, and each later line with the next. */
    static String wrongJackson(tools.jackson.core.Version databind, @Nullable String annotations) {
        String needed = "2." + (20 + Math.max(1, databind.getMinorVersion()));
        return "kafka-dedup needs Jackson 3.1 or later. The class path has Jackson " + databind
                + ", which needs com.fasterxml.jackson.core:jackson-annotations "
                + needed + " or later, but has jackson-annotations " + annotations + ". "
                + (needed.equals("2.21") ? "Use Spring Boot 3.5.16 or later, or declare" : "Declare")
                + " jackson-annotations " + needed + " as a dependency";
    }
}
