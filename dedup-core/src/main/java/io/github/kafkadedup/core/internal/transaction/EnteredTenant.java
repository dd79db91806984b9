package io.github.kafkadedup.core.internal.transaction;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Tenants;
import io.github.kafkadedup.core.spi.failure.Failures;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A tenant that this thread's data access belongs to, until this is closed. */
public final class EnteredTenant implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(EnteredTenant.class);

    private final AutoCloseable entered;

    /** The application has refused the tenant, so its work has failed before it began. */
    public static final class Refused extends RuntimeException {
        Refused(String why, @Nullable Throwable cause) {
            super(why, cause, false, false);
        }
    }

    EnteredTenant(Tenants tenants, String tenant) {
        try {
            entered = requireNonNull(tenants.enter(tenant), "It has returned null");
        } catch (RuntimeException e) {
            throw new Refused("Tenants.enter has failed with " + Failures.describe(e), e);
        }
    }

    /** The work may have committed, so a failure here must not count as its own. */
    @Override
    public void close() {
        try {
            entered.close();
        } catch (Exception e) {
            LOG.error("What Tenants.enter has returned could not be closed: {}", Failures.outline(e));
        }
    }
}
