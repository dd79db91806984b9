package io.github.kafkadedup.bench.speed;

import java.math.BigDecimal;
import java.math.MathContext;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;

/** The results of several rounds. */
final class Samples {
    private final List<Double> values = new ArrayList<>();

    void add(double value) {
        values.add(value);
        Collections.sort(values);
    }

    double median() {
        return percentile(50);
    }

    double percentile(int percent) {
        return values.get(Math.min(values.size() - 1, values.size() * percent / 100));
    }

    /** Returns the median, and half the distance between the extremes as a share of it. */
    @Override
    public String toString() {
        return String.format(
                Locale.ROOT,
                "%,d ±%.0f%%",
                new BigDecimal(median(), new MathContext(3)).longValue(),
                50 * (percentile(100) - percentile(0)) / median());
    }
}
