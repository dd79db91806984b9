package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import org.springframework.util.function.SingletonSupplier;

/** Runs work on the library's tables, in short transactions of its own. */
public final class Store {
    private static final int TRIES = 5;

    private final Database database;
    private final Supplier<Optional<String>> durableCommit;
    private final Marks marks;

    private final ClockWatch clock;

    public Store(Database database) {
        this(database, System::nanoTime);
    }

    /** Takes a clock that never jumps. */
    public Store(Database database, LongSupplier nanos) {
        this.database = database;
        clock = new ClockWatch(new Tables(new Session(null, database)), nanos);
        durableCommit = SingletonSupplier.of(
                () -> Optional.ofNullable(database.dialect().durableCommit(database::text)));
        marks = new Marks(database, durableCommit);
    }

    public ClockWatch clock() {
        return clock;
    }

    public Marks marks() {
        return marks;
    }

    public Database database() {
        return database;
    }

    /** For statements that need not be atomic together. */
    public Tables tables() {
        return new Tables(new Session(null, database));
    }

    public <T> T transaction(Function<Tables, T> work) {
        return database.borrow(true, session -> work.apply(new Tables(session)));
    }

    public void inTransaction(Consumer<Tables> work) {
        transaction(tables -> {
            work.accept(tables);
            return true;
        });
    }

    /** Returns once the work is on disk, whatever the application's own commits do. */
    public void commitDurably(Consumer<Tables> work) {
        Optional<String> setting = durableCommit.get();
        inTransaction(tables -> {
            setting.ifPresent(tables.session()::update);
            work.accept(tables);
        });
    }

    /** Repeats a step that reads and then compares-and-sets, while it loses races or deadlocks. */
    public static <T> T retrying(Supplier<T> step) {
        for (int tried = 1; ; tried++) {
            try {
                return step.get();
            } catch (LostRace | InboxException e) {
                if (tried == TRIES || !Trouble.of(e).isBusy()) {
                    throw e;
                }
            }
        }
    }
}
