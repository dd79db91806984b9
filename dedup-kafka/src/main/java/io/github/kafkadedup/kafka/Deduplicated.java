package io.github.kafkadedup.kafka;

import io.github.kafkadedup.core.Effects;
import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Makes a {@code @KafkaListener} take effect once for each operation, however often its records arrive. On a class it
 * puts all {@code @KafkaHandler} methods into one scope. It also goes on a {@code Consumer} bean of Spring Cloud Stream.
 *
 * <p>The method runs in a database transaction that the library opens, and any exception rolls that back. It is not called
 * for a duplicate. A record that keeps failing, or whose outcome is unknown, is stored in a case and its offset is
 * committed. The library's threads later call the method again with that record, so it must be safe to call from several.
 * Only its container may call it; a test uses {@link io.github.kafkadedup.core.testing.TestDelivery}.
 *
 * <p>Expressions are read-only SpEL with the payload as root. They also see {@code #key}, {@code #record}, {@code
 * #messageId}, {@code #fingerprint} and {@code #header('name')}.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.TYPE})
public @interface Deduplicated {
    /**
     * The name under which this job's keys are stored, so another name forgets them. It has up to 100 letters, digits, dots,
     * underscores and hyphens, and may come from a {@code ${…}} or a {@code #{…}}.
     */
    String scope();

    /** Whether a rollback undoes all that the method does, and if not, where its calls are. */
    Effects effects();

    /**
     * An expression for the record's tenant, which may come from a {@code ${…}}. It is the first part of the key, and is {@linkplain io.github.kafkadedup.core.Tenants#enter
     * entered} in front of the transaction. A record without one is parked. No tenant keeps another waiting, so a record that fails is parked
     * at once, and does not go to an error handler.
     */
    String tenant() default "";

    /** An expression for the message id. By default it comes from the well-known headers. */
    String messageId() default "";

    /** Expressions for the parts of a business key, the tenant or user among them. They replace the message id. A record that lacks one is parked. */
    String[] businessKey() default {};

    /**
     * Payload fields that may differ between copies. Any other difference under one key parks the record as a conflict. Dotted
     * paths reach inside, and {@code "*"} compares nothing.
     */
    String[] ignore() default {};

    /** For {@code EXTERNAL}: exceptions which prove that no call took effect, so that the record is simply retried. */
    Class<? extends Throwable>[] retryOn() default {};

    /** For {@code EXTERNAL}: a method of the same bean, with the same parameters, that returns a {@code Verdict}. */
    String reconciler() default "";

    /** Whether later records with the same Kafka key are held behind an open case. */
    boolean ordered() default true;

    /** For {@code TRANSACTIONAL}: one database commit for each poll instead of one for each record. */
    boolean groupCommit() default false;

    /**
     * How many records of the scope may run at once in one instance. Records with one topic and Kafka key still run one after
     * another, in order. Above 1 the method runs on the library's threads, and must be safe for that.
     */
    int parallelism() default 1;
}
