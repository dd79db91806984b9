package io.github.kafkadedup.bench.faults;

import java.util.List;
import java.util.Locale;
import java.util.Optional;

/** One kind of listener in the campaign. Its topic, group, scope and table share its name. */
enum Lane {
    SINGLE(15),
    GROUPED(35),
    BATCHED(43),
    CHARGED(4),
    STEPPED(3);

    final int percent;

    Lane(int percent) {
        this.percent = percent;
    }

    String id() {
        return name().toLowerCase(Locale.ROOT);
    }

    /** Returns the topic that it sends an event to for each message. */
    Optional<String> events() {
        return this == BATCHED || this == CHARGED ? Optional.empty() : Optional.of(id() + "-events");
    }

    /** Returns the gateway's services that it calls for each message. */
    List<String> calls() {
        return this == CHARGED ? List.of("charge") : this == STEPPED ? List.of("pay", "ship") : List.of();
    }
}
