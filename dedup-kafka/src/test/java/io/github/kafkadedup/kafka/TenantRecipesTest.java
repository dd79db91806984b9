package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.kafka.Shards.assertBooked;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.core.Tenants;
import io.github.kafkadedup.kafka.TenantListeners.Books;
import io.github.kafkadedup.kafka.recipes.DatabasePerTenant;
import io.github.kafkadedup.kafka.recipes.FewShards;
import io.github.kafkadedup.kafka.recipes.RowLevelSecurity;
import io.github.kafkadedup.kafka.recipes.SchemaPerTenant;
import io.github.kafkadedup.test.TestDatabase;
import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.GenerationType;
import jakarta.persistence.Id;
import jakarta.persistence.PersistenceContext;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.orm.jpa.JpaTransactionManager;
import org.springframework.orm.jpa.LocalContainerEntityManagerFactoryBean;
import org.springframework.orm.jpa.persistenceunit.PersistenceManagedTypes;
import org.springframework.orm.jpa.vendor.HibernateJpaVendorAdapter;

/** The manual's recipes. */
class TenantRecipesTest {
    @AutoClose
    private final Shards shards = new Shards();

    private final App app = shards.app.with("dedup.retry.back-off", "10ms");

    /** The first fails once, so that the worker runs it and those that are held behind it. */
    private void run(Class<?>... beans) {
        app.script.fail("acme 0", 1);
        app.start(beans);
        shards.send(0, 6, "acme", "globex").send(0, 6, "acme").app.drained();
    }

    @Test
    void rowLevelSecurity() {
        String user = "user_" + app.name;
        String schema = app.db.jdbc().queryForObject("SELECT current_schema()", String.class);
        app.db.jdbc().execute("""
                ALTER TABLE ledger ADD tenant TEXT DEFAULT current_setting('app.tenant', true);
                ALTER TABLE ledger ENABLE ROW LEVEL SECURITY;
                CREATE POLICY own ON ledger USING (tenant = current_setting('app.tenant') AND entry LIKE tenant || ' %%');
                CREATE ROLE %1$s LOGIN;
                GRANT ALL ON SCHEMA %2$s TO %1$s;
                GRANT ALL ON ledger, ledger_seq_seq TO %1$s""".formatted(user, schema));
        app.withPool(pool -> pool.setUsername(user), RowLevelSecurity::withTenant);

        run(Books.class, RowLevelSecurity.class);

        assertBooked(app::ledger, 6, "acme", "globex");
    }

    @Entity(name = "ledger")
    public static class Entry {
        @Id
        @GeneratedValue(strategy = GenerationType.IDENTITY)
        long seq;

        String entry;
    }

    static class Persists extends TenantListeners.Base {
        @PersistenceContext
        EntityManager entities;

        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = STEPS, tenant = "#header('tenant')", businessKey = "#messageId")
        void on(String value) throws Exception {
            Step.named("charge").run(key -> script.call("charge " + value));
            script.call(value);
            Entry row = new Entry();
            row.entry = value;
            entities.persist(row);
        }
    }

    static class Jpa {
        @Bean
        LocalContainerEntityManagerFactoryBean entityManagerFactory(DataSource dataSource, Environment settings) {
            var factory = new LocalContainerEntityManagerFactoryBean();
            factory.setDataSource(dataSource);
            factory.setJpaVendorAdapter(new HibernateJpaVendorAdapter());
            factory.setManagedTypes(PersistenceManagedTypes.of(Entry.class.getName()));
            if (settings.containsProperty("acme")) {
                factory.setJpaPropertyMap(SchemaPerTenant.hibernateSettings(dataSource));
            }
            return factory;
        }

        @Bean
        JpaTransactionManager transactionManager(EntityManagerFactory factory) {
            return new JpaTransactionManager(factory);
        }

        @Bean
        SchemaPerTenant.Schemas schemas(Environment settings) {
            return new SchemaPerTenant.Schemas(
                    Map.of("acme", settings.getProperty("acme", ""), "globex", settings.getProperty("globex", "")));
        }
    }

    private static String schemaOf(TestDatabase db) {
        return db.jdbc().queryForObject("SELECT current_schema()", String.class);
    }

    @Test
    void aSchemaForEachWithHibernate() {
        app.with("acme", schemaOf(shards.a().db()))
                .with("globex", schemaOf(shards.b().db()));
        app.withPool(pool -> pool.setSchema(schemaOf(app.db)), UnaryOperator.identity());

        run(Persists.class, Jpa.class, SchemaPerTenant.class);

        assertBooked(shards.a()::ledger, 6, "acme");
        assertBooked(shards.b()::ledger, 6, "globex");
        assertThat(app.db.number("SELECT COUNT(*) FROM dedup_inbox")).isEqualTo(12);
        assertThat(app.script.count("charge acme 0")).isOne();
    }

    @ParameterizedTest
    @ValueSource(strings = {"JDBC", "JPA", "JPA on a lazy data source"})
    void aDatabaseForEach(String way) {
        var routing = new DatabasePerTenant(
                app.db.pool(pool -> {}),
                Map.of("acme", shards.a().pool(), "globex", shards.b().pool()));
        routing.afterPropertiesSet();
        app.script.tenants = new Tenants() {
            @Override
            public AutoCloseable enter(String tenant) {
                return routing.enter(tenant);
            }

            @Override
            public Map<String, DataSource> databases() {
                return routing.databases();
            }

            @Override
            public String databaseOf(String tenant) {
                return routing.databaseOf(tenant);
            }
        };
        app.dataSource = way.contains("lazy") ? new LazyConnectionDataSourceProxy(routing) : routing;

        run(
                way.equals("JDBC")
                        ? new Class<?>[] {Books.class}
                        : way.equals("JPA")
                                ? new Class<?>[] {Persists.class, Jpa.class}
                                : new Class<?>[] {Persists.class, Jpa.class, Shards.Wiring.class});

        assertBooked(shards.a()::ledger, 6, "acme");
        assertBooked(shards.b()::ledger, 6, "globex");
        assertThat(shards.b().db().number("SELECT COUNT(*) FROM dedup_inbox")).isEqualTo(6);
    }

    @Test
    void manyTenantsOnAFewShards() {
        Map<String, DataSource> pools = IntStream.range(0, 4)
                .boxed()
                .collect(Collectors.toMap(
                        i -> "shard-" + i, i -> shards.add("shard-" + i).pool()));
        FewShards routing = new FewShards(app.db.pool(pool -> {}), pools, Map.of("t0", "shard-3"));
        app.dataSource = routing;
        String[] tenants = IntStream.range(0, 40).mapToObj(i -> "t" + i).toArray(String[]::new);

        shards.send(0, 2, tenants).send(0, 2, tenants).app.start(Books.class).drained();

        pools.keySet()
                .forEach(name -> assertBooked(
                        shards.all.get(name)::ledger,
                        2,
                        Stream.of(tenants)
                                .filter(tenant -> routing.databaseOf(tenant).equals(name))
                                .toArray(String[]::new)));
    }
}
