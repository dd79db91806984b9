package io.github.kafkadedup.core;

import java.util.Map;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;

/**
 * The application's tenants, for the scopes that name one. Provide it as a bean, or give it to {@link
 * Deduplicator.Builder#tenants}. A tenant's name comes from a record or a request, so never put it into SQL unchecked.
 */
@FunctionalInterface
public interface Tenants {
    /**
     * Makes this thread's data access belong to the tenant, until it is closed. It is called in front of each transaction of
     * the tenant's work. If it throws, as it may for an unknown tenant, that work fails without having run.
     */
    AutoCloseable enter(String tenant);

    /** Returns the tenants' databases by name. It is asked again every few seconds, and should give the same objects. */
    default Map<String, DataSource> databases() {
        return Map.of();
    }

    /**
     * Returns a name among those, or null for the main database. It is asked for each record, so it should not wait. While it
     * throws, or gives a name that is not listed, the tenant's records wait.
     */
    default @Nullable String databaseOf(String tenant) {
        return null;
    }
}
