package io.github.kafkadedup.core.internal.tenants;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Tenants;
import io.github.kafkadedup.core.internal.transaction.TenantAway;
import io.github.kafkadedup.core.spi.content.Text;
import io.github.kafkadedup.core.spi.failure.Failures;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** The databases that one scope is open in, and which of them has a tenant. */
public final class Routes {
    private final @Nullable Tenants tenants;
    private final Route main;
    private final BiConsumer<String, Duration> awaitOpening;
    private final Map<String, Route> byName = new ConcurrentHashMap<>();
    private final List<Route> all = new CopyOnWriteArrayList<>();

    /** Takes what waits at most so long for a listed database to be opened, and throws {@link TenantAway} for any other. */
    public Routes(@Nullable Tenants tenants, Route main, BiConsumer<String, Duration> awaitOpening) {
        this.tenants = tenants;
        this.main = main;
        this.awaitOpening = awaitOpening;
        all.add(main);
    }

    public void add(Route route) {
        all.add(route);
        byName.put(requireNonNull(route.database), route);
    }

    public void remove(Route route) {
        byName.values().remove(route);
        all.remove(route);
    }

    Route main() {
        return main;
    }

    /** Returns the main one first. */
    List<Route> all() {
        return all;
    }

    /**
     * Where a tenant is.
     *
     * @param route null while it cannot be reached
     * @param problem says why not
     */
    record Place(@Nullable String database, @Nullable Route route, String problem) {}

    /** A record that names no tenant gets its case in the main database. */
    Place of(@Nullable String tenant, Duration patience) {
        String name = null;
        try {
            name = tenant == null || tenants == null ? null : tenants.databaseOf(tenant);
            if (name != null && !byName.containsKey(name)) {
                awaitOpening.accept(name, patience);
            }
            return new Place(name, name == null ? main : byName.get(name), "Its database is not open yet");
        } catch (TenantAway e) {
            return new Place(Text.line(String.valueOf(name), 100), null, String.valueOf(e.getMessage()));
        } catch (RuntimeException e) {
            return new Place(null, null, "Tenants.databaseOf has failed with " + Failures.outline(e));
        }
    }
}
