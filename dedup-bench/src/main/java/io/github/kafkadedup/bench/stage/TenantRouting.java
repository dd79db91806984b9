package io.github.kafkadedup.bench.stage;

import io.github.kafkadedup.core.Tenants;
import java.util.Map;
import java.util.function.Function;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;

/** Spring's routing data source, for an application whose tenants are in several databases. */
public final class TenantRouting extends AbstractRoutingDataSource {
    private final ThreadLocal<@Nullable String> current = new ThreadLocal<>();
    private final Map<String, DataSource> databases;
    private final Function<String, @Nullable String> places;

    public TenantRouting(
            DataSource main, Map<String, DataSource> databases, Function<String, @Nullable String> places) {
        this.databases = databases;
        this.places = places;
        setDefaultTargetDataSource(main);
        setTargetDataSources(Map.copyOf(databases));
        afterPropertiesSet();
    }

    @Override
    protected @Nullable Object determineCurrentLookupKey() {
        return current.get();
    }

    Tenants asTenants() {
        return new Tenants() {
            @Override
            public AutoCloseable enter(String tenant) {
                current.set(databaseOf(tenant));
                return current::remove;
            }

            @Override
            public Map<String, DataSource> databases() {
                return databases;
            }

            @Override
            public @Nullable String databaseOf(String tenant) {
                return places.apply(tenant);
            }
        };
    }
}
