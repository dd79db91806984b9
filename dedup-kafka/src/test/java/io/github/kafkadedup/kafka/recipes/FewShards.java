package io.github.kafkadedup.kafka.recipes;

import java.util.Map;
import javax.sql.DataSource;

/** Many tenants share a few databases. */
public class FewShards extends DatabasePerTenant {
    private final Map<String, String> moved;

    /** Takes the tenants that are no longer where they began. */
    public FewShards(DataSource main, Map<String, DataSource> shards, Map<String, String> moved) {
        super(main, shards);
        this.moved = moved;
    }

    @Override
    public String databaseOf(String tenant) {
        return moved.getOrDefault(tenant, "shard-" + Math.floorMod(tenant.hashCode(), 4));
    }
}
