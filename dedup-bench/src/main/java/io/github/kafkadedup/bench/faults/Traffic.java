package io.github.kafkadedup.bench.faults;

import io.github.kafkadedup.bench.stage.Order;
import io.github.kafkadedup.test.Topics;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Sends the campaign's messages, and counts them. */
final class Traffic {
    // Few enough that every doubt has records held behind it.
    private static final int CUSTOMERS = 300;

    // Every fifth message goes to one customer.
    private static final int BUSY_KEY_EVERY = 5;

    private final Topics topics;
    private final Random random;
    private final Map<Lane, Integer> sent = new EnumMap<>(Lane.class);
    private long records;
    private int poisons;

    Traffic(Topics topics, Random random) {
        this.topics = topics;
        this.random = random;
    }

    int messages(Lane lane) {
        return sent.getOrDefault(lane, 0);
    }

    /** Includes the re-sends. */
    long records() {
        return records;
    }

    /** Sends new messages on each lane, and after one in ten a re-send of an earlier one. */
    void send(int messages) {
        List<ProducerRecord<byte[], byte[]>> helping = new ArrayList<>();
        for (int i = 0; i < messages; i++) {
            Lane lane = lane(random.nextInt(100));
            int id = sent.merge(lane, 1, Integer::sum) - 1;
            helping.add(order(lane, id));
            if (random.nextInt(10) == 0) {
                helping.add(order(lane, Math.max(0, id - random.nextInt(500))));
            }
        }
        topics.send(helping);
        records += helping.size();
    }

    private static ProducerRecord<byte[], byte[]> order(Lane lane, int id) {
        return Order.record(lane.id(), id, id % BUSY_KEY_EVERY == 0 ? 1 : CUSTOMERS);
    }

    void sendPoison() {
        for (Lane lane : Lane.values()) {
            for (String value : List.of("not JSON", "{\"id\":-1,\"cents\":1}")) {
                String id = Checker.POISON + poisons++;
                topics.send(Topics.record(lane.id(), id, value, "messageId", id));
            }
        }
    }

    /** Sends new messages only on the lanes that call the gateway. */
    void sendCalls(int ofEach) {
        topics.send(Lane.calling().stream()
                .flatMap(lane -> Stream.generate(() -> order(lane, sent.merge(lane, 1, Integer::sum) - 1))
                        .limit(ofEach))
                .toList());
        records += (long) ofEach * Lane.calling().size();
    }

    private static Lane lane(int percentile) {
        int below = 0;
        for (Lane lane : Lane.values()) {
            below += lane.percent;
            if (percentile < below) {
                return lane;
            }
        }
        throw new IllegalStateException("The lanes' shares do not add up to 100");
    }
}
