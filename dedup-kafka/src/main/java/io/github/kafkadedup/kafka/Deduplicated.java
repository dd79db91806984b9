package io.github.kafkadedup.kafka;

import io.github.kafkadedup.core.Effects;
import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Makes a {@code @KafkaListener} take effect once for each operation, however often its records arrive. On a class it
 * puts all {@code @KafkaHandler} methods into one scope.
 *
 * <p>Expressions are read-only SpEL with the payload as root. They also see {@code #key}, {@code #record}, {@code
 * #messageId}, {@code #fingerprint} and {@code #header('name')}.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.TYPE})
public @interface Deduplicated {
    /** The stable name of this business action: letters, digits, dots, underscores and hyphens, or a placeholder. */
    String scope();

    /** Whether every effect is in the inbox's database. */
    Effects effects();

    /** An expression for the message id. By default it comes from the well-known headers. */
    String messageId() default "";

    /** Expressions for the parts of a business key, the tenant or user among them. They replace the message id. */
    String[] businessKey() default {};

    /** Payload fields that may differ between copies. Dotted paths reach inside, and {@code "*"} compares nothing. */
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
