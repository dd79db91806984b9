package io.github.kafkadedup.kafka.recipes;

import io.github.kafkadedup.core.Tenants;
import java.util.Map;
import javax.sql.DataSource;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;

/** Each tenant has a database, which has its name. */
public class DatabasePerTenant extends AbstractRoutingDataSource implements Tenants {
    private final Map<String, DataSource> pools;

    public DatabasePerTenant(DataSource main, Map<String, DataSource> pools) {
        this.pools = pools;
        setDefaultTargetDataSource(main);
        setTargetDataSources(Map.copyOf(pools));
        setLenientFallback(false);
    }

    @Override
    protected Object determineCurrentLookupKey() {
        return CurrentTenant.get() == null ? null : databaseOf(CurrentTenant.get());
    }

    @Override
    public AutoCloseable enter(String tenant) {
        return CurrentTenant.set(tenant);
    }

    @Override
    public Map<String, DataSource> databases() {
        return pools;
    }

    @Override
    public String databaseOf(String tenant) {
        return tenant;
    }
}
