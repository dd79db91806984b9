package io.github.kafkadedup.core.spi;

import io.github.kafkadedup.core.DedupSettings;
import java.util.Optional;
import javax.sql.DataSource;
import org.springframework.transaction.PlatformTransactionManager;

/** What an adapter gets of an application's deduplicator. */
public interface EngineRegistry {
    /** Registers a scope, and starts its background work. */
    Engine attach(ScopeSpec spec);

    /** Has this instance deliver what any instance has stored for the producer. It is closed with the deduplicator. */
    void relayThrough(Publisher publisher);

    DedupSettings settings();

    DataSource dataSource();

    PlatformTransactionManager transactionManager();

    Optional<SharedLock> lock();

    static EngineRegistry of(Owner deduplicator) {
        return deduplicator.registry;
    }

    /** Lets adapters reach the registry through the deduplicator, without a method that its users would see. */
    abstract class Owner {
        private final EngineRegistry registry;

        protected Owner(EngineRegistry registry) {
            this.registry = registry;
        }
    }
}
