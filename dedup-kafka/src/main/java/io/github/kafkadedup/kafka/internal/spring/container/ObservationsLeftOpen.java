package io.github.kafkadedup.kafka.internal.spring.container;

import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationRegistry;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.ProxyFactory;

/**
 * A registry for Spring's adapters, which end the current observation. Whoever is in front of the guard ends it too, and
 * even {@link ObservationRegistry#NOOP} hands it out.
 */
final class ObservationsLeftOpen implements ObservationRegistry {
    private static final MethodInterceptor NO_END =
            call -> switch (call.getMethod().getName()) {
                case "stop" -> null;
                case "error" -> call.getThis();
                default -> call.proceed();
            };

    @Override
    public @Nullable Observation getCurrentObservation() {
        Observation current = NOOP.getCurrentObservation();
        // A container without observation still opens one for each record, and a proxy costs microseconds.
        if (current == null || current.isNoop()) {
            return current;
        }
        ProxyFactory proxy = new ProxyFactory(Observation.class, NO_END);
        proxy.setTarget(current);
        return (Observation) proxy.getProxy(Observation.class.getClassLoader());
    }

    @Override
    public Observation.@Nullable Scope getCurrentObservationScope() {
        return NOOP.getCurrentObservationScope();
    }

    @Override
    public void setCurrentObservationScope(Observation.@Nullable Scope current) {
        NOOP.setCurrentObservationScope(current);
    }

    @Override
    public ObservationConfig observationConfig() {
        return NOOP.observationConfig();
    }
}
