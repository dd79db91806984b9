package io.github.kafkadedup.bench.faults;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.bench.stage.Order;
import io.github.kafkadedup.kafka.CompensationHeaders;
import io.github.kafkadedup.test.Topics;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/** Counts what went wrong from the topics, the business tables and the gateway's log. It never reads the inbox. */
final class Checker {
    /** How the Kafka key of a record begins that no listener can handle. */
    static final String POISON = "poison-";

    private final Topics topics;
    private final Ledgers db;

    /**
     * What went wrong.
     *
     * @param lost messages without an effect that nothing still accounts for, and rows in another tenant's database
     * @param repeated effects beyond a message's first
     * @param reordered effects that came after that of a later message with the same Kafka key, and keys whose last
     *     record on an outgoing topic is not that of their last commit
     * @param unsettled messages without their effect that are not yet consumed or stand on a compensation
     *     topic, outages that were not caught up with in time, and alarms of a loss that there was not
     */
    record Findings(long messages, long lost, long repeated, long reordered, long unsettled) {
        boolean isClean() {
            return lost + repeated + reordered + unsettled == 0;
        }

        /** For a further effect of messages that are counted already. */
        Findings ofTheSameMessages() {
            return new Findings(0, lost, repeated, reordered, unsettled);
        }

        Findings plus(Findings other) {
            return new Findings(
                    messages + other.messages,
                    lost + other.lost,
                    repeated + other.repeated,
                    reordered + other.reordered,
                    unsettled + other.unsettled);
        }

        @Override
        public String toString() {
            return lost + " lost, " + repeated + " repeated, " + reordered + " reordered, " + unsettled + " unsettled";
        }
    }

    /** What one topic says should have happened. Messages are numbered from 0. */
    static final class Expected {
        private final BitSet sent = new BitSet();
        private final BitSet pending = new BitSet();
        private final BitSet inDoubt = new BitSet();
        private final Map<String, Integer> keyNumbers = new HashMap<>();
        private int[] key = new int[0];
        private int[] rank = new int[0];
        private int count;
        private int poisonWithoutCase;

        void saw(int id, String kafkaKey, boolean committed) {
            if (id >= key.length) {
                key = Arrays.copyOf(key, 2 * id + 1);
                rank = Arrays.copyOf(rank, key.length);
            }
            if (!sent.get(id)) {
                sent.set(id);
                pending.set(id, !committed);
                key[id] = keyNumbers.computeIfAbsent(kafkaKey, unused -> keyNumbers.size());
                rank[id] = ++count;
            }
        }

        /** Notes that a message has a case, which accounts for it and for the later ones that are held behind it. */
        void parked(int id) {
            sent.stream()
                    .filter(other -> key[other] == key[id] && rank[other] >= rank[id])
                    .forEach(pending::set);
        }

        /** Notes that a message has a case which says that its hook may not have run. */
        void doubted(int id) {
            inDoubt.set(id);
        }

        /** A hook has no turn, and may be cut off. So its sends may come in any order, and be missing where a case says so. */
        Findings againstHooks(List<Integer> effects) {
            BitSet excused = (BitSet) inDoubt.clone();
            effects.forEach(excused::clear);
            Findings all = against(
                    Stream.concat(effects.stream(), excused.stream().boxed()).toList());
            return new Findings(all.messages(), all.lost(), all.repeated(), 0, all.unsettled());
        }

        /** Takes every record of an outgoing topic, copies too, and counts the keys of which compaction would keep an old one. */
        long staleKeys(List<Integer> records) {
            int[] last = new int[keyNumbers.size()];
            int[] latest = new int[keyNumbers.size()];
            for (int id : records) {
                last[key[id]] = rank[id];
                latest[key[id]] = Math.max(latest[key[id]], rank[id]);
            }
            return IntStream.range(0, last.length)
                    .filter(each -> last[each] != latest[each])
                    .count();
        }

        /** Takes the rows of each database. A row in the wrong one counts as lost. */
        Findings againstEach(List<List<Integer>> databases) {
            int[] place = new int[keyNumbers.size()];
            keyNumbers.forEach((tenant, number) -> place[number] = Ledgers.placeOf(tenant, databases.size()));
            long misplaced = IntStream.range(0, databases.size())
                    .mapToLong(database -> databases.get(database).stream()
                            .filter(id -> sent.get(id) && place[key[id]] != database)
                            .count())
                    .sum();
            return against(databases.stream().flatMap(List::stream).toList()).plus(new Findings(0, misplaced, 0, 0, 0));
        }

        Findings against(Iterable<Integer> effects) {
            BitSet missing = (BitSet) sent.clone();
            int[] latest = new int[keyNumbers.size()];
            long repeated = 0;
            long reordered = 0;
            for (int id : effects) {
                if (!missing.get(id)) {
                    repeated++;
                    continue;
                }
                missing.clear(id);
                reordered += rank[id] < latest[key[id]] ? 1 : 0;
                latest[key[id]] = Math.max(latest[key[id]], rank[id]);
            }
            long unsettled = missing.stream().filter(pending::get).count();
            return new Findings(
                    count, missing.cardinality() - unsettled + poisonWithoutCase, repeated, reordered, unsettled);
        }
    }

    Checker(Topics topics, Ledgers db) {
        this.topics = topics;
        this.db = db;
    }

    /** Tells whether all of a lane's messages below this number have had their effect. */
    boolean hasBooked(Lane lane, int below) {
        return db.sum("SELECT COUNT(DISTINCT id) FROM " + lane.id() + " WHERE id < " + below) >= below;
    }

    Findings check(Function<String, List<Integer>> gatewayLog) {
        Findings all = new Findings(0, 0, 0, 0, 0);
        for (Lane lane : Lane.values()) {
            Expected expected = expected(lane.id());
            all = all.plus(named(lane.id(), expected.againstEach(db.rows(lane.id()))));
            for (String service : lane.calls()) {
                all = all.plus(named(service, expected.against(gatewayLog.apply(service)))
                        .ofTheSameMessages());
            }
            for (String topic : lane.events().stream().toList()) {
                all = all.plus(named(topic, checkEvents(topic, expected, lane == Lane.HOOKED))
                        .ofTheSameMessages());
            }
        }
        return all;
    }

    private static Findings named(String place, Findings findings) {
        if (!findings.isClean()) {
            System.out.println("      in " + place + ": " + findings);
        }
        return findings;
    }

    /** A deduplicated listener would run all events but those whose message id it has seen. */
    private Findings checkEvents(String topic, Expected expected, boolean ofHooks) {
        List<Integer> all = new ArrayList<>();
        List<Integer> run = new ArrayList<>();
        Set<UUID> seen = new HashSet<>();
        topics.read(topic, record -> {
            Integer id = Integer.valueOf(new String(record.value(), UTF_8));
            all.add(id);
            if (record.headers().lastHeader("messageId") == null
                    || seen.add(UUID.fromString(Order.messageId(record)))) {
                run.add(id);
            }
        });
        return ofHooks
                ? expected.againstHooks(run)
                : expected.against(run).plus(new Findings(0, 0, 0, expected.staleKeys(all), 0));
    }

    private static String header(ConsumerRecord<?, ?> record, String name) {
        return new String(record.headers().lastHeader(name).value(), UTF_8);
    }

    private Expected expected(String topic) {
        Expected expected = new Expected();
        Map<TopicPartition, Long> committed = topics.committedOffsets(topic);
        Map<String, String> parked = new HashMap<>();
        if (topics.exists(topic + ".compensation")) {
            topics.read(
                    topic + ".compensation",
                    record -> parked.put(
                            header(record, CompensationHeaders.POSITION), header(record, CompensationHeaders.REASON)));
        }
        List<Integer> withCases = new ArrayList<>();
        topics.read(topic, record -> {
            String reason =
                    parked.get(topic + "/" + record.partition() + "/" + record.offset() + "/" + record.timestamp());
            boolean hasCase = reason != null;
            if (new String(record.key(), UTF_8).startsWith(POISON)) {
                expected.poisonWithoutCase += hasCase ? 0 : 1;
                return;
            }
            int id = (int) new Order.Reader().deserialize(topic, record.value()).id();
            expected.saw(
                    id,
                    new String(record.key(), UTF_8),
                    record.offset() < committed.getOrDefault(new TopicPartition(topic, record.partition()), 0L));
            if (topic.equals(Lane.HOOKED.id()) && "UNKNOWN".equals(reason)) {
                expected.doubted(id);
            } else if (hasCase) {
                withCases.add(id);
            }
        });
        withCases.forEach(expected::parked);
        return expected;
    }
}
