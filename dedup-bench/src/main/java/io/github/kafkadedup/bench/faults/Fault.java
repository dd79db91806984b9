package io.github.kafkadedup.bench.faults;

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
    POISON(1);

    private final int weight;

    Fault(int weight) {
        this.weight = weight;
    }

    /** Has every kind once, and the rest by weight. */
    static List<Fault> schedule(int length, Random random) {
        List<Fault> urn = Stream.of(values())
                .flatMap(fault -> Collections.nCopies(fault.weight, fault).stream())
                .toList();
        List<Fault> schedule = new ArrayList<>(List.of(values()));
        while (schedule.size() < length) {
            schedule.add(urn.get(random.nextInt(urn.size())));
        }
        Collections.shuffle(schedule, random);
        return schedule.subList(0, length);
    }
}
