package io.github.kafkadedup.core.spi;

import java.util.List;
import java.util.UUID;
import java.util.function.IntPredicate;
import org.jspecify.annotations.Nullable;

/** One of the application's producers, as the outbox's relay uses it. */
public interface Publisher extends AutoCloseable {
    /** Returns a name that stays the same across instances and restarts. */
    String name();

    /** Returns the addresses that it sends to. */
    String cluster();

    /**
     * Sends the messages, and returns what became of each. Several threads may do so at once. None may arrive unless all in front of it with the same order
     * have arrived.
     */
    List<Receipt> publish(List<Ordered> messages, Progress progress);

    /** Is asked before each send, and four times a second while the broker is waited for. */
    interface Progress {
        /** Takes which messages have arrived, by their index. After false, nothing more may leave this process. */
        boolean goesOn(IntPredicate hasArrived);
    }

    @Override
    void close();

    /** A message, and what it shares with those that it must not overtake. */
    record Ordered(UUID order, Message message) {}

    /**
     * What became of one message.
     *
     * @param failure null if it has arrived, or was left out because of another's failure
     */
    record Receipt(Kind kind, @Nullable Throwable failure) {
        public static final Receipt ARRIVED = new Receipt(Kind.ARRIVED, null);
        public static final Receipt LEFT_OUT = new Receipt(Kind.NOT_CONFIRMED, null);

        /** A refusal is about the message or its topic, so that sending it again at once would not help. */
        public enum Kind {
            ARRIVED,
            NOT_CONFIRMED,
            REFUSED
        }
    }
}
