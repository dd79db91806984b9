package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;

/** Runs work on the library's tables, in short transactions of its own. */
public record Store(Database database, ClockWatch clock, LeasedWrites leasedWrites) {
    private static final int TRIES = 5;

    public Store(Database database, SteadyClock steady) {
        this(
                database,
                new ClockWatch(new Tables(new Session(null, database)), steady),
                new LeasedWrites(database, steady));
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
        Optional<String> setting = leasedWrites.durableCommit.get();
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

    /** Returns false, where the step would throw because somebody else is at the same rows. */
    public static boolean unlessBusy(BooleanSupplier step) {
        try {
            return step.getAsBoolean();
        } catch (LostRace | InboxException e) {
            if (!Trouble.of(e).isBusy()) {
                throw e;
            }
            return false;
        }
    }

    /** Tells whether the step has got through. */
    public static boolean tryUnlessBusy(Runnable step) {
        return unlessBusy(() -> {
            step.run();
            return true;
        });
    }
}
