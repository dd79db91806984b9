package io.github.kafkadedup.kafka.recipes;

import io.github.kafkadedup.core.Tenants;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Map;
import java.util.Objects;
import javax.sql.DataSource;
import org.hibernate.cfg.MultiTenancySettings;
import org.hibernate.context.spi.CurrentTenantIdentifierResolver;
import org.hibernate.engine.jdbc.connections.spi.AbstractDataSourceBasedMultiTenantConnectionProviderImpl;
import org.springframework.context.annotation.Bean;

/** Hibernate gives each tenant a schema of its own, in one database. */
public class SchemaPerTenant {
    @Bean
    Tenants tenants(Schemas schemas) {
        return tenant -> CurrentTenant.set(schemas.of(tenant));
    }

    /** The application's own list. A tenant's name is never taken for a schema's. */
    public record Schemas(Map<String, String> byTenant) {
        String of(String tenant) {
            return Objects.requireNonNull(byTenant.get(tenant), "No such tenant");
        }
    }

    public static Map<String, Object> hibernateSettings(DataSource pool) {
        return Map.of(
                MultiTenancySettings.MULTI_TENANT_IDENTIFIER_RESOLVER, new Resolver(),
                MultiTenancySettings.MULTI_TENANT_CONNECTION_PROVIDER, new Connections(pool));
    }

    static final class Resolver implements CurrentTenantIdentifierResolver<String> {
        @Override
        public String resolveCurrentTenantIdentifier() {
            return Objects.toString(CurrentTenant.get(), "public");
        }

        @Override
        public boolean validateExistingCurrentSessions() {
            return true;
        }
    }

    /** Hikari sets a connection's schema back, if it has one of its own. */
    static final class Connections extends AbstractDataSourceBasedMultiTenantConnectionProviderImpl<String> {
        private final transient DataSource pool;

        Connections(DataSource pool) {
            this.pool = pool;
        }

        @Override
        public Connection getConnection(String schema) throws SQLException {
            Connection connection = super.getConnection(schema);
            connection.setSchema(schema);
            return connection;
        }

        @Override
        protected DataSource selectAnyDataSource() {
            return pool;
        }

        @Override
        protected DataSource selectDataSource(String schema) {
            return pool;
        }
    }
}
