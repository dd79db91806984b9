package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.spi.LookAhead;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.provider.EnumSource;

/** Under light traffic each poll has one record, and each read in front of it adds to its latency. */
@EnumSource(names = {"POSTGRESQL", "MARIADB", "MYSQL"})
class LookUpsTest extends StoreContract {
    @Test
    void aPollOfOneRecordReadsOnceAlthoughOtherKeysHaveCases() {
        Records records = new Records(rig, TRANSACTIONAL, false);
        records.ordered = false;
        records.sendAndPark("other");
        records.ordered = true;
        String position = records.append("A");
        List<String> reads = new CopyOnWriteArrayList<>();
        Thread consumer = Thread.currentThread();
        rig.faults.intercept(call -> {
            if (Thread.currentThread().equals(consumer) && call.reads()) {
                reads.add(call.sql());
            }
            return call.proceed();
        });

        try (LookAhead poll = records.engine.lookAhead(List.of(records.operation(position)))) {
            assertThat(poll.deliver(records.operation(position), records.work(List.of("A"))))
                    .isInstanceOf(Outcome.Ran.class);
        }

        assertThat(reads).hasSize(1);
    }
}
