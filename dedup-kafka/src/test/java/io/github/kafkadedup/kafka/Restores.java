package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.operator.Loss;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.internal.Dump;
import io.github.kafkadedup.test.internal.TcpProxy;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Assertions;

/** An application whose database can be dumped and restored, and the outside system that its listeners charge. */
final class Restores implements AutoCloseable {
    final App app;
    private final TcpProxy line;

    /** Its log of charges is the script's calls. */
    static final class Gateway {
        private Gateway() {}

        static String charge(Script script, String what) throws Exception {
            script.call(what);
            return "receipt " + what;
        }

        static Verdict lookUp(Script script, String what) {
            return script.count(what) > 0 ? Verdict.happened("receipt " + what) : Verdict.didNotHappen();
        }
    }

    Restores(DatabaseKind kind) {
        app = new App(kind).withShortWaits().with("dedup.lease", "3s");
        line = new TcpProxy(app.db.server().address());
        app.withPool(
                pool -> {
                    pool.setJdbcUrl(app.db.urlThrough(line.address()));
                    pool.setConnectionTimeout(2000);
                },
                UnaryOperator.identity());
    }

    /** Sends the records with these numbers, which share five Kafka keys. */
    Restores send(int from, int to) {
        app.send(IntStream.range(from, to)
                .mapToObj(i -> app.record("k" + i % 5, "r" + i, "messageId", "r" + i))
                .toList());
        return this;
    }

    Dump dump() {
        return new Dump(app.db.jdbc().getDataSource());
    }

    /** Waits until the database knows how far the group is. */
    Dump dumpWhenChecked() {
        app.drained();
        eventually(() -> assertThat(app.db.number("SELECT SUM(passed) FROM dedup_progress"))
                .isEqualTo(app.committed()));
        return dump();
    }

    /** A running application loses its connections meanwhile. */
    void restore(Dump dump) {
        if (app.context != null && app.context.isActive()) {
            line.down();
        }
        eventually(() -> Assertions.assertDoesNotThrow(dump::restore));
        line.heal();
    }

    Optional<Loss> loss() {
        return app.operator().loss(app.name);
    }

    Loss awaitRecovery() {
        eventually(() -> assertThat(loss())
                .hasValueSatisfying(loss -> assertThat(loss.over()).isTrue()));
        return loss().orElseThrow();
    }

    /** Waits until the ledger has each of the first records once, in the order of its key. */
    void assertBooked(int count) {
        eventually(() -> assertThat(app.ledger()).hasSizeGreaterThanOrEqualTo(count));
        List<Integer> booked = app.settled().stream()
                .map(entry -> Integer.valueOf(entry.substring(1)))
                .toList();
        assertThat(booked)
                .containsExactlyInAnyOrderElementsOf(
                        IntStream.range(0, count).boxed().toList());
        assertThat(booked.stream().collect(Collectors.groupingBy(i -> i % 5)).values())
                .allSatisfy(ofKey -> assertThat(ofKey).isSorted());
    }

    @Override
    public void close() throws IOException {
        app.close();
        line.close();
    }
}
