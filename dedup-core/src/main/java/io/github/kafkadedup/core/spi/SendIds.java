package io.github.kafkadedup.core.spi;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.spi.content.Hasher;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.util.function.SingletonSupplier;

/**
 * The message ids of one transaction's stored sends. They are a stored format: every run of the same work gives the same
 * ids, so a listener downstream skips what is sent again after a restore.
 */
public final class SendIds {
    private final Map<String, Integer> counts = new HashMap<>();
    private Supplier<@Nullable String> work = () -> null;
    private BooleanSupplier isOfWork = () -> false;
    private String application = "";

    /** Takes what tells whether a send on this thread commits with the work. */
    public void begin(@Nullable String application, BooleanSupplier isOfWork) {
        this.application = requireNonNullElse(application, "");
        this.isOfWork = isOfWork;
    }

    /** Takes the keys of the operations that the code from now on runs for. */
    public void runFor(Supplier<List<UUID>> keys) {
        work = SingletonSupplier.of(() -> keys.get().stream()
                .map(UUID::toString)
                .reduce(new Hasher().text(application), Hasher::text, (one, other) -> one)
                .uuid()
                .toString());
    }

    /** A send that outlasts its attempt's rollback is not the same as the next attempt's, so it gets a random one. */
    public UUID next(String topic) {
        String own = isOfWork.getAsBoolean() ? work.get() : null;
        return own == null
                ? UUID.randomUUID()
                : new Hasher()
                        .text(own)
                        .text(topic)
                        .text(counts.merge(own + topic, 1, Integer::sum).toString())
                        .uuid();
    }
}
