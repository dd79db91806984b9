package io.github.kafkadedup.core.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.Delivery;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.core.Verdict;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class TestDeliveryTest {
    private final List<String> effects = new ArrayList<>();
    private final TestDelivery delivery = new TestDelivery();
    private String failing = "";

    private String effect(String name) throws IOException {
        effects.add(name);
        if (name.equals(failing)) {
            failing = "";
            throw new IOException(name + " is away");
        }
        return name;
    }

    private void listener() throws IOException {
        String receipt = Step.named("charge")
                .reconcile(key -> Verdict.happened("found"))
                .call(String.class, key -> effect("charge"));
        Step.named("mail").repeatable().run(key -> effect("mail"));
        effects.add(receipt + " booked in attempt " + Delivery.current().attempt());
    }

    @Test
    void aRetrySkipsFinishedStepsAndACopyRunsNothing() throws Exception {
        failing = "mail";

        assertThatThrownBy(() -> delivery.run(this::listener)).hasMessage("mail is away");
        assertThat(delivery.run(this::listener)).isInstanceOf(Outcome.Ran.class);
        assertThat(delivery.run(this::listener)).isInstanceOf(Outcome.Duplicate.class);

        assertThat(effects).containsExactly("charge", "mail", "mail", "charge booked in attempt 2");
        assertThat(new TestDelivery().run(this::listener)).isInstanceOf(Outcome.Ran.class);
    }

    @Test
    void aRetryAfterADoubtAsksTheReconciler() throws Exception {
        failing = "charge";

        assertThatThrownBy(() -> delivery.run(this::listener)).hasMessage("charge is away");
        delivery.run(this::listener);

        assertThat(effects).containsExactly("charge", "mail", "found booked in attempt 2");
    }

    @Test
    void withoutItTheErrorNamesIt() {
        assertThatThrownBy(this::listener).hasMessageContaining("TestDelivery");
    }
}
