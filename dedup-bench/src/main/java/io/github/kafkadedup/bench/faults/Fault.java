package io.github.kafkadedup.bench.faults;

import io.github.kafkadedup.test.DatabaseKind;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;

/** What the campaign does to the system. */
enum Fault {
    KILL_CONSUMER(4),
    FREEZE_CONSUMER(3),
    /** A charge is made, and its owner falls silent until well after the reconciler has been asked. */
    STALL_OWNER(1),
    REBALANCE(3),
    REWIND(3),
    CUT_AROUND_COMMIT(4),
    CRASH_DATABASE(2),
    CRASH_BROKER(1),
    FLUSH_REDIS(2),
    FREEZE_REDIS(2),
    /** The gateway refuses every charge for a while, under steady traffic. */
    GATEWAY_REFUSES(1),
    /** The gateway drops every connection for a while, under steady traffic, so each charge ends in doubt. */
    GATEWAY_SILENT(1),
    /** Each listener gets a record that it cannot read, and one that makes it throw an {@code Error}. */
    POISON(1),
    /** A dump is taken, work goes on, and the dump is restored. */
    RESTORE(0),
    FAILOVER_TO_SYNCHRONOUS_STANDBY(0),
    FAILOVER_TO_LAGGING_STANDBY(0),
    /** One of three brokers dies, and its partitions get other leaders. */
    LOSE_LEADER(0),
    /** With tenants: the main database's server is away for some seconds, under traffic. */
    STOP_MAIN_SERVER(0),
    STOP_TENANTS_SERVER(0);

    private final int weight;

    Fault(int weight) {
        this.weight = weight;
    }

    /** Those without a weight need a stage of their own. */
    static List<Fault> usual() {
        return Stream.of(values()).filter(fault -> fault.weight > 0).toList();
    }

    /** Consumers are killed and rebalanced while they read lost records again. */
    static List<Fault> ofFailovers(DatabaseKind kind) {
        return kind == DatabaseKind.POSTGRESQL
                ? List.of(
                        FAILOVER_TO_SYNCHRONOUS_STANDBY,
                        LOSE_LEADER,
                        RESTORE,
                        KILL_CONSUMER,
                        FAILOVER_TO_LAGGING_STANDBY,
                        REBALANCE)
                : List.of(RESTORE, KILL_CONSUMER, REBALANCE);
    }

    /** Consumers are killed and rebalanced while they run what was postponed. */
    static List<Fault> ofTenants() {
        return List.of(
                STOP_TENANTS_SERVER,
                KILL_CONSUMER,
                STOP_MAIN_SERVER,
                CUT_AROUND_COMMIT,
                GATEWAY_REFUSES,
                POISON,
                STOP_TENANTS_SERVER,
                REBALANCE,
                REWIND);
    }

    /** Has every usual kind once, and the rest by weight. */
    static List<Fault> schedule(int length, Random random) {
        List<Fault> urn = Stream.of(values())
                .flatMap(fault -> Collections.nCopies(fault.weight, fault).stream())
                .toList();
        List<Fault> schedule = new ArrayList<>(usual());
        while (schedule.size() < length) {
            schedule.add(urn.get(random.nextInt(urn.size())));
        }
        Collections.shuffle(schedule, random);
        return schedule.subList(0, length);
    }
}
