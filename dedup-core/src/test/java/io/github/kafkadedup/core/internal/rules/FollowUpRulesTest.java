package io.github.kafkadedup.core.internal.rules;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.Position;
import java.time.Duration;
import java.time.Instant;
import org.junit.jupiter.api.Test;

class FollowUpRulesTest {
    private static final RetryPolicy RETRY = RetryPolicy.of(3, Duration.ofSeconds(1), Duration.ZERO);
    private static final Position HERE = new Position("orders", 0, 7, 0);

    private static StoredCase failed(int attempt, int decisions) {
        Case view = new Case(
                1,
                "charge",
                HERE.toString(),
                Reason.FAILED,
                Key.ofPosition("charge", HERE.toString()),
                null,
                null,
                attempt,
                null,
                "",
                false,
                decisions,
                Original.Kept.ORIGINAL,
                Instant.EPOCH,
                null,
                false,
                null);
        return new StoredCase(view, HERE, CaseState.inDoubt(1, Duration.ZERO).cleared(1, 1), 1, null, Fingerprint.NONE);
    }

    @Test
    void aVerdictThatComesRightBehindAReplaysOwnDoubtStands() {
        FollowUpRules rules = new FollowUpRules(RETRY, Duration.ofSeconds(30), Duration.ZERO);
        var doubt = new FollowUpRules.Ending(new Outcome.Parked<>(Reason.UNKNOWN, null), null, false, false);

        assertThat(rules.after(failed(1, 0), failed(1, 0), doubt).kind())
                .as("a copy's doubt")
                .isEqualTo(FollowUpRules.Kind.LEFT_TO_PERSON);
        assertThat(rules.after(failed(1, 0), failed(2, 0), doubt)).isNull();
        assertThat(rules.after(failed(1, 0), failed(1, 1), doubt)).isNull();
    }
}
