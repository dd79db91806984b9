package io.github.kafkadedup.core.spi;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.spi.failure.Failures;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.util.function.SingletonSupplier;

/** What the work on this thread has sent in its transaction. An adapter asks here what to do with a send. */
public final class Sends {
    private static final ThreadLocal<@Nullable Sends> CURRENT = new ThreadLocal<>();

    private final @Nullable Sends outer;
    private final List<Stored> stored = new ArrayList<>();
    private final List<Future<?>> unconfirmed = new ArrayList<>();
    private final boolean usesOutbox;
    private Mode mode;
    private Consumer<List<Stored>> placement = sends -> {};
    private Supplier<Set<String>> inputIds = Set::of;
    private @Nullable RuntimeException refusal;
    private final SendIds ids = new SendIds();

    /** What becomes of a send. */
    public enum Mode {
        STORED,
        /** It goes out at once, and the work succeeds only when the broker has it. */
        AWAITED,
        /** As {@link #AWAITED}, but its step stays done even if the work's transaction rolls back. */
        IN_STEP,
        UNTOUCHED
    }

    /** A message, and the producer that it was given to. No two are equal. */
    public static final class Stored {
        public final Publisher publisher;
        public final Message message;

        private Stored(Publisher publisher, Message message) {
            this.publisher = publisher;
            this.message = message;
        }
    }

    /** Becomes this thread's, until {@link #leave}. */
    public Sends(Mode mode, boolean usesOutbox) {
        this.mode = mode == Mode.STORED && !usesOutbox ? Mode.UNTOUCHED : mode;
        this.usesOutbox = usesOutbox;
        outer = CURRENT.get();
        CURRENT.set(this);
    }

    public void leave() {
        CURRENT.set(outer);
    }

    /** Returns null outside deduplicated work. */
    public static @Nullable Sends onThisThread() {
        return CURRENT.get();
    }

    /** For code that runs only inside deduplicated work. */
    public static Sends current() {
        return requireNonNull(CURRENT.get());
    }

    public Mode mode() {
        return mode;
    }

    public boolean usesOutbox() {
        return usesOutbox;
    }

    public void setMode(Mode mode) {
        this.mode = mode;
    }

    /** Runs code in another mode, and returns when the broker has what that sent at once. */
    public <T extends @Nullable Object> T during(Mode other, Callable<T> body) throws Exception {
        Mode before = mode;
        mode = other;
        try {
            T result = body.call();
            awaitConfirmations();
            return result;
        } finally {
            mode = before;
            unconfirmed.clear();
        }
    }

    public void store(Publisher publisher, Message message) {
        place(List.of(add(publisher, message)));
    }

    /** Stores a send that may still be withdrawn. Unless it is {@linkplain #place placed}, it commits with the work. */
    public Stored add(Publisher publisher, Message message) {
        Stored send = new Stored(publisher, message);
        stored.add(send);
        return send;
    }

    /** Has sends that were added commit with the transaction that this thread is in now, which may be an inner one. */
    public void place(List<Stored> sends) {
        placement.accept(sends);
    }

    /** Takes back those of the sends that are not written yet, and returns them. */
    public List<Stored> withdraw(List<Stored> sends) {
        Set<Stored> wanted = new HashSet<>(sends);
        List<Stored> found = stored.stream().filter(wanted::contains).toList();
        stored.removeIf(wanted::contains);
        return found;
    }

    /** Returns what has been stored so far. A rollback to an earlier point takes messages off its end. */
    public List<Stored> stored() {
        return stored;
    }

    public void dropAfter(int count) {
        stored.subList(Math.min(count, stored.size()), stored.size()).clear();
    }

    public void onPlacing(Consumer<List<Stored>> action) {
        placement = action;
    }

    /** Returns the exception for something that the library refuses, and notes it, since Spring swallows those of hooks. */
    public static IllegalStateException refuse(String why) {
        IllegalStateException refusal = new IllegalStateException(why);
        Sends sends = CURRENT.get();
        if (sends != null) {
            sends.refusal = refusal;
        }
        return refusal;
    }

    /** Notes why the library has refused something, such as a send, for code that swallows the exception. */
    public void setRefusal(@Nullable RuntimeException refusal) {
        this.refusal = refusal;
    }

    public @Nullable RuntimeException refusal() {
        return refusal;
    }

    public void await(Future<?> confirmation) {
        unconfirmed.add(confirmation);
    }

    /** The exception has no cause, since one that is in {@code retryOn} would say that the whole work had no effect. */
    public void awaitConfirmations() {
        try {
            for (Future<?> confirmation : unconfirmed) {
                confirmation.get();
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException("The wait for the broker to confirm a send was interrupted");
        } catch (ExecutionException e) {
            throw new IllegalStateException(
                    "The broker has not confirmed a send: " + Failures.describe(requireNonNullElse(e.getCause(), e)));
        } finally {
            unconfirmed.clear();
        }
    }

    /** Returns what gives the stored sends their message ids. */
    public SendIds ids() {
        return ids;
    }

    /** Takes the message ids of the records that the work is running for. */
    public void setInputIds(Supplier<Set<String>> ids) {
        inputIds = SingletonSupplier.of(ids);
    }

    public boolean isInputId(String id) {
        return inputIds.get().contains(id);
    }
}
