package io.github.kafkadedup.web;

import io.github.kafkadedup.core.Effects;
import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Makes a controller method take effect once for each key, and gives a repeat the first response. The key is the
 * caller's {@code Idempotency-Key} header or, for a third party's callback, a {@link #businessKey}.
 *
 * <p>Expressions are read-only SpEL. A plain name is looked for in the {@code @RequestBody}, and then among the path
 * variables, the query and the form. They also see {@code #path}, {@code #query}, {@code #form}, {@code #principal},
 * {@code #header('name')}, and each parameter of the method as {@code #name}.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface Idempotent {
    /** The stable name of this business action: letters, digits, dots, underscores and hyphens, or a {@code ${…}} or {@code #{…}}. */
    String scope();

    /** Whether a rollback undoes all that the method does, and if not, where its calls are. */
    Effects effects();

    /**
     * An expression for the request's tenant, which is a part of the key and is {@linkplain io.github.kafkadedup.core.Tenants#enter entered}
     * in front of the transaction. A request without one gets 400. Take it from what the application has authenticated.
     */
    String tenant() default "";

    /** Expressions for the parts of a business key, such as a callback's serial number. They replace the header. */
    String[] businessKey() default {};

    /** An expression for the tenant or user that a key belongs to. By default that is the authenticated principal. */
    String caller() default "";

    /** Fields of the body, query or form that may differ between copies. {@code "*"} compares nothing. */
    String[] ignore() default {};

    /** For {@code EXTERNAL}: exceptions which prove that no call took effect, so that a retry may simply run. */
    Class<? extends Throwable>[] retryOn() default {};

    /**
     * For {@code EXTERNAL}: a method of the same bean, with the same parameters, that returns a {@code Verdict}. The
     * retry of a doubtful request calls it, and the result of {@code happened} is sent as if this method had returned it.
     */
    String reconciler() default "";
}
