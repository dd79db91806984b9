package io.github.kafkadedup.core.internal.transaction;

import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import jakarta.persistence.PersistenceException;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.hibernate.SessionEventListener;
import org.hibernate.engine.spi.EntityEntry;
import org.hibernate.engine.spi.SessionFactoryImplementor;
import org.hibernate.engine.spi.SessionImplementor;

/** What only Hibernate can tell. Each method passes over the objects of another JPA provider. */
final class HibernateSessions {
    private HibernateSessions() {}

    static boolean isMultiTenant(Object factory) {
        try {
            SessionFactoryImplementor own = ((EntityManagerFactory) factory).unwrap(SessionFactoryImplementor.class);
            return own.getCurrentTenantIdentifierResolver() != null
                    || own.getSessionFactoryOptions().isMultiTenancyEnabled();
        } catch (PersistenceException anotherProvider) {
            return false;
        }
    }

    static boolean isOfAnotherTenant(EntityManager manager) {
        return session(manager)
                .filter(session -> Optional.ofNullable(
                                session.getSessionFactory().getCurrentTenantIdentifierResolver())
                        .filter(resolver -> !Objects.equals(
                                resolver.resolveCurrentTenantIdentifier(), session.getTenantIdentifierValue()))
                        .isPresent())
                .isPresent();
    }

    private static Optional<SessionImplementor> session(EntityManager manager) {
        return manager.getDelegate() instanceof SessionImplementor session ? Optional.of(session) : Optional.empty();
    }

    /** A listener cannot be removed, and the session of a request outlives the transaction. So what is returned silences it. */
    static Runnable beforeEachStatement(EntityManager manager, Runnable action) {
        AtomicBoolean over = new AtomicBoolean();
        session(manager)
                .ifPresent(session -> session.addEventListeners(new SessionEventListener() {
                    @Override
                    public void jdbcPrepareStatementStart() {
                        if (!over.get()) {
                            action.run();
                        }
                    }
                }));
        return () -> over.set(true);
    }

    /** Returns what tells whether a managed entity has been changed since this call. */
    static BooleanSupplier watchEntities(EntityManager manager) {
        SessionImplementor session = session(manager).orElse(null);
        if (session == null) {
            return () -> false;
        }
        IdentityHashMap<Object, Object[]> before = new IdentityHashMap<>();
        entities(session).forEach(entity -> before.put(entity.getKey(), values(entity)));
        return () -> entities(session).anyMatch(entity -> {
            Object[] earlier =
                    before.getOrDefault(entity.getKey(), entity.getValue().getLoadedState());
            return earlier != null
                    && entity.getValue().getPersister().findDirty(values(entity), earlier, entity.getKey(), session)
                            != null;
        });
    }

    private static Stream<Map.Entry<Object, EntityEntry>> entities(SessionImplementor session) {
        return Stream.of(session.getPersistenceContextInternal().reentrantSafeEntityEntries());
    }

    private static Object[] values(Map.Entry<Object, EntityEntry> entity) {
        return entity.getValue().getPersister().getValues(entity.getKey());
    }
}
