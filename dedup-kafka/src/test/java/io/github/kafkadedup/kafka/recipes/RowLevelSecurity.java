package io.github.kafkadedup.kafka.recipes;

import io.github.kafkadedup.core.Tenants;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.Objects;
import javax.sql.DataSource;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.datasource.DelegatingDataSource;

/** All tenants share one schema, and a policy shows each its own rows. */
public class RowLevelSecurity {
    @Bean
    Tenants tenants() {
        return CurrentTenant::set;
    }

    public static DataSource withTenant(DataSource pool) {
        return new DelegatingDataSource(pool) {
            @Override
            public Connection getConnection() throws SQLException {
                Connection connection = super.getConnection();
                try (PreparedStatement set = connection.prepareStatement("SELECT set_config('app.tenant', ?, false)")) {
                    set.setString(1, Objects.toString(CurrentTenant.get(), ""));
                    set.execute();
                    return connection;
                } catch (SQLException e) {
                    connection.close();
                    throw e;
                }
            }
        };
    }
}
