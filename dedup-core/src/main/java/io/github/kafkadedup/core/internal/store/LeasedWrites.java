package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.ReservedConnection;
import io.github.kafkadedup.core.internal.jdbc.SharedCommits;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import org.springframework.util.function.SingletonSupplier;

/**
 * What leased work commits beside its own transaction: its claim, the starts and ends of its steps, and its signs of life.
 * These share commits, on a connection that the work cannot take from them.
 */
public final class LeasedWrites {
    /** While one of them waits for a lock, all the others wait too. */
    private static final int LOCK_WAIT_SECONDS = 2;

    private final ReservedConnection connection;
    private final SharedCommits commits;
    /** Gives the statement that makes a commit wait for the disk, where that needs one. */
    final Supplier<Optional<String>> durableCommit;

    private enum Kind {
        START_OF_STEP,
        END_OF_STEP
    }

    LeasedWrites(Database database, SteadyClock clock) {
        this.commits = new SharedCommits(clock);
        this.connection = new ReservedConnection(database);
        this.durableCommit = SingletonSupplier.of(
                () -> Optional.ofNullable(database.dialect().durableCommit(database::text)));
    }

    public ReservedConnection connection() {
        return connection;
    }

    /** Claims a key that has no row, or throws {@link LostRace}. */
    public void claim(Claim claim, InboxTable.Terms terms) {
        commits.write(
                terms,
                claim,
                claims -> durably(true, tables -> {
                    tables.inbox().claim(claims, terms);
                    return claims;
                }));
    }

    /** As {@link StepTable#begin}. */
    public boolean begin(StepTable.Row start) {
        return commits.write(
                Kind.START_OF_STEP,
                start,
                starts -> durably(starts.size() == 1, tables -> tables.steps().begin(starts)));
    }

    /** As {@link StepTable#finish}. */
    public boolean finish(StepTable.Row end) {
        return commits.write(
                Kind.END_OF_STEP,
                end,
                ends -> durably(ends.size() == 1, tables -> tables.steps().finish(ends)));
    }

    /** Commits a write that is too rare to be shared. */
    public <T> T alone(Function<Tables, T> write) {
        return commits.writeAlone(() -> durably(false, write));
    }

    private <T> T durably(boolean singleStatement, Function<Tables, T> write) {
        Optional<String> setting = durableCommit.get();
        return connection.use(!singleStatement || setting.isPresent(), session -> {
            setting.ifPresent(session::update);
            return write.apply(new Tables(session.waitingAtMost(LOCK_WAIT_SECONDS)));
        });
    }
}
