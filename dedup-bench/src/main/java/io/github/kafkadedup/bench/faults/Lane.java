package io.github.kafkadedup.bench.faults;

import java.util.Locale;

/** One kind of listener in the campaign. Its topic, group, scope and table share its name. */
enum Lane {
    SINGLE(15),
    GROUPED(35),
    BATCHED(46),
    CHARGED(4);

    final int percent;

    Lane(int percent) {
        this.percent = percent;
    }

    String id() {
        return name().toLowerCase(Locale.ROOT);
    }
}
