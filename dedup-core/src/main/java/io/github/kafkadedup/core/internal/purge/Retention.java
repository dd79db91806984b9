package io.github.kafkadedup.core.internal.purge;

import io.github.kafkadedup.core.spi.ScopeSpec;
import java.time.Duration;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.format.annotation.DurationFormat;
import org.springframework.format.datetime.standard.DurationFormatterUtils;
import org.springframework.util.Assert;

/** How long a scope remembers its keys. Empty is for ever. */
public final class Retention {
    private static final Logger LOG = LoggerFactory.getLogger(Retention.class);

    private final Supplier<Optional<Duration>> window;
    private final boolean auto;

    public Retention(String setting, ScopeSpec scope) {
        String word = setting.strip().toLowerCase(Locale.ROOT);
        auto = word.equals("auto");
        if (auto || word.equals("forever")) {
            window = auto ? scope.repeatWindow() : Optional::empty;
            return;
        }
        Duration fixed = parse(word, scope.action().name());
        window = () -> Optional.of(fixed);
        Optional<Duration> needed = scope.repeatWindow().get();
        if (needed.isEmpty() || fixed.compareTo(needed.get()) < 0) {
            LOG.warn(
                    "Scope {} keeps its keys for {}, but a repeat can come for {}. A later one will run again",
                    scope.action().name(),
                    describe(Optional.of(fixed)),
                    needed.isEmpty() ? "ever" : describe(needed));
        }
    }

    private static Duration parse(String text, String scope) {
        String problem = "The retention '" + text + "' of scope " + scope
                + " is not auto, forever, or a positive duration with a unit, such as 90d";
        try {
            // A bare 30 would be taken as milliseconds, and forget everything at once.
            Duration duration = text.matches("[\\d+-]*")
                    ? Duration.ZERO
                    : DurationFormatterUtils.detectAndParse(
                            text.startsWith("p") ? text.toUpperCase(Locale.ROOT) : text);
            Assert.isTrue(duration.toMillis() > 0, problem);
            return duration;
        } catch (IllegalArgumentException | ArithmeticException e) {
            throw new IllegalArgumentException(problem, e);
        }
    }

    public boolean isAuto() {
        return auto;
    }

    public Optional<Duration> current() {
        return window.get();
    }

    public static String describe(Optional<Duration> window) {
        return window.map(d -> DurationFormatterUtils.print(d, DurationFormat.Style.COMPOSITE))
                .orElse("forever");
    }
}
