package io.github.kafkadedup.core.internal.transaction;

import static java.util.Objects.requireNonNull;

import jakarta.persistence.EntityManager;
import jakarta.persistence.Query;
import java.lang.reflect.Proxy;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.support.AopUtils;
import org.springframework.orm.jpa.EntityManagerHolder;
import org.springframework.orm.jpa.JpaTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ClassUtils;

/** The JPA side of the work's transaction. JPA is touched only where the application has it. */
public final class JpaWork {
    private static final boolean JPA = isPresent("org.springframework.orm.jpa.EntityManagerHolder")
            && isPresent("jakarta.persistence.EntityManager");
    private static final boolean HIBERNATE = JPA && isPresent("org.hibernate.Session");
    private static final Set<String> WRITES = Set.of("persist", "merge", "remove", "executeUpdate");

    private final Object factory;

    private JpaWork(Object factory) {
        this.factory = factory;
    }

    private static boolean isPresent(String type) {
        return ClassUtils.isPresent(type, JpaWork.class.getClassLoader());
    }

    /** Returns null for another kind of manager. */
    public static @Nullable JpaWork of(PlatformTransactionManager manager) {
        return JPA && manager instanceof JpaTransactionManager jpa ? new JpaWork(jpa.getResourceFactory()) : null;
    }

    public boolean isMultiTenant() {
        return HIBERNATE && HibernateSessions.isMultiTenant(factory);
    }

    /** A session keeps the tenant that it was opened for, and the manager takes one that it finds on the thread. */
    void requireSessionOfTenant() {
        if (HIBERNATE && HibernateSessions.isOfAnotherTenant(holder().getEntityManager())) {
            throw new EnteredTenant.Refused(
                    "Hibernate's session was opened for another tenant, before Tenants.enter was called. Set spring.jpa.open-in-view=false",
                    null);
        }
    }

    private EntityManagerHolder holder() {
        return (EntityManagerHolder) requireNonNull(TransactionSynchronizationManager.getResource(factory));
    }

    /** Hibernate reaches its connection by a way of its own. Returns what stops this. */
    Runnable beforeEachStatement(Runnable action) {
        return HIBERNATE ? HibernateSessions.beforeEachStatement(holder().getEntityManager(), action) : () -> {};
    }

    /** Returns what ends the watch, and tells whether an entity was saved, changed or removed meanwhile. Nothing is flushed. */
    BooleanSupplier watchWrites() {
        EntityManagerHolder own = holder();
        AtomicBoolean wrote = new AtomicBoolean();
        BooleanSupplier changed = HIBERNATE ? HibernateSessions.watchEntities(own.getEntityManager()) : () -> false;
        bind(new Joined((EntityManager) watched(own.getEntityManager(), wrote), own));
        return () -> {
            bind(own);
            return wrote.get() || changed.getAsBoolean();
        };
    }

    private void bind(Object holder) {
        TransactionSynchronizationManager.unbindResource(factory);
        TransactionSynchronizationManager.bindResource(factory, holder);
    }

    @SuppressWarnings("ReferenceEquality")
    private static Object watched(Object target, AtomicBoolean wrote) {
        ClassLoader loader = target.getClass().getClassLoader();
        return Proxy.newProxyInstance(
                loader, ClassUtils.getAllInterfacesForClass(target.getClass(), loader), (self, method, arguments) -> {
                    if (WRITES.contains(method.getName())) {
                        wrote.set(true);
                    }
                    // Spring Data asks a query that is a proxy for its target in this way.
                    if (method.getName().equals("unwrap") && arguments[0] == null) {
                        return target;
                    }
                    Object result = AopUtils.invokeJoinpointUsingReflection(
                            target, method, arguments == null ? new Object[0] : arguments);
                    boolean isQuery =
                            result instanceof Query && method.getReturnType().isInterface();
                    return !isQuery ? result : result == target ? self : watched(requireNonNull(result), wrote);
                });
    }

    /** Stands in for the transaction's own holder, so that inner methods still join that transaction. */
    private static final class Joined extends EntityManagerHolder {
        Joined(EntityManager watched, EntityManagerHolder own) {
            super(watched);
            setTransactionActive(true);
            setSynchronizedWithTransaction(true);
            if (own.getDeadline() != null) {
                setTimeoutInMillis(own.getTimeToLiveInMillis());
            }
        }
    }
}
