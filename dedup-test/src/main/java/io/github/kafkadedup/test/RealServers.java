package io.github.kafkadedup.test;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.springframework.test.context.ContextCustomizerFactories;

/**
 * Gives a {@code @SpringBootTest} a real Kafka broker, a database and, if the application has Spring Data Redis, a Redis.
 * They run on loopback, without Docker, and end with the application context. Tests that share a context share its servers.
 *
 * <pre>{@code
 * @SpringBootTest
 * @RealServers
 * class OrdersTest {
 *     @Autowired Topics topics;
 *     @Autowired TestDatabase database;
 * }
 * }</pre>
 *
 * <p>Their addresses take the place of the application's. The broker creates topics on first use, and a {@link ListenerDrill}
 * needs nothing more. Unless the application or the test sets them, the library's tables are created, consumers read from
 * the earliest offset, and the waits for retries, reconcilers and the lock are short.
 */
@Documented
@Inherited
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.TYPE)
@ContextCustomizerFactories(ServersCustomizer.Factory.class)
public @interface RealServers {
    /** The database. MariaDB and MySQL have to be installed; PostgreSQL comes with this module. */
    DatabaseKind database() default DatabaseKind.POSTGRESQL;
}
