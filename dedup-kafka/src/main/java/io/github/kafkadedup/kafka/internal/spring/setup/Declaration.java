package io.github.kafkadedup.kafka.internal.spring.setup;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.spi.GuardedMethod;
import io.github.kafkadedup.kafka.Deduplicated;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Method;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ResolvableType;

/**
 * A method that gets a container's records, and what the application has declared about it.
 *
 * @param code what carries the annotation: the method, its class, or the {@code @Bean} method of a function
 * @param parameter the type that a function takes, or null where the method's own parameter tells it
 */
public record Declaration(
        GuardedMethod method,
        AnnotatedElement code,
        Deduplicated annotation,
        @Nullable ResolvableType parameter) {
    static Declaration of(Class<?> type, Method method) {
        AnnotatedElement code = requireNonNull(ListenerAdvisor.annotatedElement(type, method));
        return new Declaration(
                new GuardedMethod(type, method), code, requireNonNull(ListenerAdvisor.annotation(code)), null);
    }
}
