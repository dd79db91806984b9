package io.github.kafkadedup.web;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Answers a double click with 429. This is a Redis lock alone and not idempotency: after the window, or while Redis is
 * away, the same request runs again. Expressions are those of {@link Idempotent}.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface SubmitLock {
    /** How long the same caller's next request for the same resource is refused, such as {@code 3s}. */
    String window();

    /** An expression for the resource. By default that is the request's path and query. */
    String resource() default "";

    /** An expression for the tenant or user. By default that is the principal or, without one, the HTTP session. */
    String caller() default "";
}
