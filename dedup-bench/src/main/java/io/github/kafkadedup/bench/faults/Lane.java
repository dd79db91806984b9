package io.github.kafkadedup.bench.faults;

import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;

/** One kind of listener in the campaign. Its topic, group, scope and table share its name. */
enum Lane {
    SINGLE(8),
    PERSISTED(4),
    HOOKED(2),
    GROUPED(30),
    BATCHED(34),
    CHARGED(3),
    STEPPED(3),
    PARALLEL_BOOKED(8),
    PARALLEL_CHARGED(4),
    PARALLEL_STEPPED(4);

    final int percent;

    Lane(int percent) {
        this.percent = percent;
    }

    String id() {
        return name().toLowerCase(Locale.ROOT);
    }

    /** Returns the topic that it sends an event to for each message. */
    Optional<String> events() {
        return this == BATCHED || isExternal() ? Optional.empty() : Optional.of(id() + "-events");
    }

    boolean isExternal() {
        return this == CHARGED || this == PARALLEL_CHARGED;
    }

    /** Returns the gateway's services that it calls for each message. */
    List<String> calls() {
        return switch (this) {
            case CHARGED -> List.of("charge");
            case STEPPED -> List.of("pay", "ship");
            case PARALLEL_CHARGED -> List.of("debit");
            case PARALLEL_STEPPED -> List.of("reserve", "deliver");
            default -> List.of();
        };
    }

    static List<Lane> calling() {
        return Stream.of(values()).filter(lane -> !lane.calls().isEmpty()).toList();
    }
}
