package io.github.kafkadedup.core.spi;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.lang.reflect.Type;
import java.util.Optional;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.springframework.transaction.PlatformTransactionManager;

/** What an adapter gets of an application's deduplicator. */
public interface EngineRegistry {
    /** Registers a scope, and starts its background work. */
    Engine attach(ScopeSpec spec);

    /** Takes no more of a scope's work, waits as long as its lease for what is running, and ends its background work. */
    void detach(Engine engine);

    /** Returns the one object of a class that an adapter keeps for this deduplicator, and that is closed with it. */
    <T extends Shared> T shared(Class<T> type, Supplier<T> maker);

    /** Has this instance deliver what any instance has stored for the producer. It is closed with the deduplicator. */
    void relayThrough(Publisher publisher);

    /** Refuses a type of result that shows by itself that a later run could not get the same. */
    void requireStorable(Type result);

    DedupSettings settings();

    Scheduler scheduler();

    DataSource dataSource();

    PlatformTransactionManager transactionManager();

    Optional<SharedLock> lock();

    static EngineRegistry of(Owner deduplicator) {
        return deduplicator.registry;
    }

    /** What an adapter's scopes have in common. */
    interface Shared {
        void close();
    }

    /** Lets adapters reach the registry through the deduplicator, without a method that its users would see. */
    abstract class Owner {
        private final EngineRegistry registry;

        protected Owner(EngineRegistry registry) {
            this.registry = registry;
        }
    }
}
