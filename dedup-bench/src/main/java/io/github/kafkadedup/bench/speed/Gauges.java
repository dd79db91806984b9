package io.github.kafkadedup.bench.speed;

import static java.util.stream.Collectors.joining;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.internal.FaultyDataSource;
import io.github.kafkadedup.test.internal.TcpProxy;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.sql.DataSource;

/** What stands between a contender and its servers: nothing, a slow line that counts, or a clock on each statement. */
final class Gauges {
    enum Kind {
        NONE("bytes a row"),
        DELAY("round trips a new record, database + Redis; a duplicate"),
        PROFILE("µs a new record in: look-ups, inbox writes, ledger, commits, all else");

        final String heading;

        Kind(String heading) {
            this.heading = heading;
        }
    }

    private final Kind kind;
    private final List<TcpProxy> lines;
    private final List<LongAdder> nanos =
            Stream.generate(LongAdder::new).limit(4).toList();
    final DataSource dataSource;
    final int redisPort;

    Gauges(Kind kind, Stage stage, TestDatabase db) {
        this.kind = kind;
        lines = kind != Kind.DELAY
                ? List.of()
                : Stream.of(db.server().address(), stage.redis.address())
                        .map(server -> stage.own(new TcpProxy(server)))
                        .toList();
        String url = (lines.isEmpty() ? db.url() : db.urlThrough(lines.get(0).address()))
                + (stage.kind == DatabaseKind.POSTGRESQL ? "&reWriteBatchedInserts=true" : "");
        HikariDataSource pool = db.pool(settings -> settings.setJdbcUrl(url));
        if (kind == Kind.PROFILE) {
            timeStatements(pool);
        }
        dataSource = pool;
        redisPort = (lines.isEmpty() ? stage.redis.address() : lines.get(1).address()).getPort();
    }

    private void timeStatements(HikariDataSource pool) {
        FaultyDataSource.below(pool).intercept(call -> {
            long start = System.nanoTime();
            Object answer = call.proceed();
            int part = call.isCommit() ? 3 : call.reads() ? 0 : call.inserts("ledger") ? 2 : 1;
            nanos.get(part).add(System.nanoTime() - start);
            return answer;
        });
    }

    /** Called after the warm-up, which would otherwise take minutes. */
    void slowDown() {
        lines.stream().limit(1).forEach(database -> database.delay(Duration.ofMillis(1)));
    }

    List<Long> read() {
        return kind == Kind.DELAY
                ? lines.stream().map(TcpProxy::roundTrips).toList()
                : nanos.stream().map(LongAdder::sum).toList();
    }

    /** Describes what each record between two marks has cost. */
    String describe(Stopwatch.Mark from, Stopwatch.Mark to) {
        double records = (double) (to.offset() - from.offset());
        double[] each = IntStream.range(0, to.gauges().size())
                .mapToDouble(i -> (to.gauges().get(i) - from.gauges().get(i)) / records)
                .toArray();
        if (kind == Kind.DELAY) {
            return String.format(Locale.ROOT, "%.3f + %.3f", each[0], each[1]);
        }
        double rest =
                (to.nanos() - from.nanos()) / records - DoubleStream.of(each).sum();
        return DoubleStream.concat(DoubleStream.of(each), DoubleStream.of(rest))
                .mapToObj(time -> String.format(Locale.ROOT, "%.1f", time / 1000))
                .collect(joining(", "));
    }
}
