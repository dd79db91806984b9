package io.github.kafkadedup.kafka.internal.spring.listening;

import io.github.kafkadedup.core.spi.failure.Failures;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.ListenerExecutionFailedException;
import org.springframework.kafka.listener.TimestampedException;
import org.springframework.messaging.MessageDeliveryException;
import org.springframework.messaging.MessageHandlingException;

/** The exceptions that Spring puts around a listener's failure. They say only that it failed. */
public final class Wrappers {
    private Wrappers() {}

    public static Throwable cause(Throwable failure) {
        return Failures.chain(failure).stream()
                .filter(cause -> !(cause instanceof ListenerExecutionFailedException
                        || cause instanceof BatchListenerFailedException
                        || cause instanceof TimestampedException
                        || (cause.getClass() == MessageHandlingException.class && cause.getCause() != null)
                        || (cause.getClass() == MessageDeliveryException.class && cause.getCause() != null)))
                .findFirst()
                .orElse(failure);
    }

    /** An {@code Error} would stop the container, and its record would never reach an error handler or a case. */
    static RuntimeException asException(Throwable failure) {
        return failure instanceof RuntimeException exception
                ? exception
                : new ListenerExecutionFailedException("Listener failed", failure);
    }
}
