package io.github.kafkadedup.core;

import io.github.kafkadedup.core.internal.lock.RedisClient;
import io.github.kafkadedup.core.internal.runtime.Engines;
import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.core.spi.content.Text;
import java.util.List;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.util.StringUtils;

/**
 * The library's entry point: one inbox, its scopes and their background work. Spring Boot provides one as a bean.
 *
 * <pre>{@code
 * Deduplicator dedup = Deduplicator.builder(dataSource).build();
 * Scope charges = dedup.scope("charge", Effects.EXTERNAL).retryOn(ConnectException.class).open();
 * Outcome<Receipt> outcome = charges.key(shop, orderId).content(payment).run(Receipt.class, () -> charge(payment));
 * }</pre>
 */
public final class Deduplicator extends EngineRegistry.Owner implements AutoCloseable {
    private final Engines engines;

    /** Collects what a {@link Deduplicator} is made from. Only the data source is required. */
    public static final class Builder {
        private final DataSource dataSource;
        private DedupSettings settings = new DedupSettings();
        private List<PlatformTransactionManager> transactionManagers = List.of();
        private @Nullable RedisClient redis;
        private @Nullable String application;
        private @Nullable Object jsonMapper;
        private @Nullable Tenants tenants;

        private Builder(DataSource dataSource) {
            this.dataSource = dataSource;
        }

        /** Sets what Spring Boot would take from {@code dedup.*}. Do not change it after {@link #build}. */
        public Builder settings(DedupSettings settings) {
            this.settings = settings;
            return this;
        }

        /** Names the application. A scope belongs to the first that names itself, and is refused to others. */
        public Builder application(@Nullable String name) {
            application = StringUtils.hasText(name) ? Text.line(name.strip(), 200) : null;
            return this;
        }

        /** Sets the application's transaction managers. The first that covers the data source is used. */
        public Builder transactionManager(PlatformTransactionManager... candidates) {
            transactionManagers = List.of(candidates);
            return this;
        }

        /** Sets the application's own {@code ObjectMapper}, of Jackson 2 or 3. It stores the results that the library's cannot. */
        public Builder jsonMapper(@Nullable Object mapper) {
            jsonMapper = mapper;
            return this;
        }

        /** Sets how a tenant is entered, and which database it is in. The builder's data source is then the one that the work uses. */
        public Builder tenants(@Nullable Tenants tenants) {
            this.tenants = tenants;
            return this;
        }

        /** Puts a lock in front of the claim. It is closed with the deduplicator. */
        public Builder lock(RedisLock lock) {
            redis = lock.client;
            return this;
        }

        /**
         * Checks the settings, the transaction manager and the tables.
         *
         * @throws IllegalStateException if the tables are missing or too old, and may not be created
         * @throws InboxException if the database cannot be reached
         */
        public Deduplicator build() {
            return new Deduplicator(
                    new Engines(dataSource, settings, application, transactionManagers, redis, jsonMapper, tenants));
        }
    }

    private Deduplicator(Engines engines) {
        super(engines);
        this.engines = engines;
    }

    /** Begins one whose inbox is in this database. The work's own rows must be there too, to commit with it. */
    public static Builder builder(DataSource dataSource) {
        return new Builder(dataSource);
    }

    /** Begins to describe a scope: the stable name of one business action. */
    public ScopeDefinition scope(String name, Effects effects) {
        return new ScopeDefinition(engines, name, effects);
    }

    /** Returns the operator's view of the main database. */
    public Operator operator() {
        return new Operator(engines.inbox().store());
    }

    /**
     * Returns the operator's view of one of the {@linkplain Tenants#databases tenants' databases}.
     *
     * @throws IllegalArgumentException if that is not listed
     * @throws InboxException if it cannot be reached
     */
    public Operator operator(String database) {
        return new Operator(engines.databases().inbox(database).store());
    }

    /** Defers new deliveries, and waits for those that are running, for as long as the longest lease. */
    public void pause() {
        engines.pause();
    }

    /** Ends a {@link #pause}. */
    public void resume() {
        engines.resume();
    }

    /** Pauses, and then ends the background work. */
    @Override
    public void close() {
        engines.close();
    }
}
