package io.github.kafkadedup.core.internal.local;

import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.transaction.TenantAway;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.threads.FailureStreak;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Says once that a scope's database does not answer, and once that it does again. */
public final class DatabaseLog {
    private static final Logger LOG = LoggerFactory.getLogger(DatabaseLog.class);

    private final String scope;
    private final FailureStreak failures = new FailureStreak();
    private volatile Moment nextAboutATenant = Moment.now();

    public DatabaseLog(String scope, Database database) {
        this.scope = scope + database.where();
    }

    public void away(Throwable trouble) {
        String why = Failures.outline(trouble);
        if (failures.begins(why)) {
            LOG.warn("Scope {}: deliveries are deferred until the database answers: {}", scope, why);
        }
    }

    public void tenantAway(@Nullable String tenant, TenantAway trouble) {
        if (nextAboutATenant.hasCome()) {
            nextAboutATenant = Moment.in(Duration.ofMinutes(1));
            LOG.error("Scope {}: nothing runs for tenant {}. {}", scope, tenant, trouble.getMessage());
        }
    }

    /** Called for a delivery that was not deferred. */
    public void answers() {
        if (failures.ends()) {
            LOG.info("Scope {}: the database answers again", scope);
        }
    }
}
