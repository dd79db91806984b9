package io.github.kafkadedup.core.internal.runtime;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.internal.cases.CaseWorker;
import io.github.kafkadedup.core.internal.cases.CompensationRelay;
import io.github.kafkadedup.core.internal.cases.ExpiredLeaseSweeper;
import io.github.kafkadedup.core.internal.engine.DeliveryGate;
import io.github.kafkadedup.core.internal.engine.LeaseKeeper;
import io.github.kafkadedup.core.internal.engine.ScopeEngine;
import io.github.kafkadedup.core.internal.purge.PurgeJob;
import io.github.kafkadedup.core.internal.runtime.BackgroundJobs.Lane;
import io.github.kafkadedup.core.spi.RecordSource;
import java.time.Duration;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;

/** The background work of one scope. A new kind of job is added here. */
final class ScopeJobs {
    private static final Duration SCAN = Duration.ofSeconds(1);

    private ScopeJobs() {}

    static void start(BackgroundJobs background, DeliveryGate gate, ScopeEngine engine, PurgeJob purge) {
        String name = engine.action().name();
        // These two go on during a shutdown, which waits for the work whose leases they keep.
        if (engine.action().effects() == Effects.EXTERNAL) {
            LeaseKeeper leases = engine.leases();
            background.every(Lane.LEASES, name, leases.signOfLifeInterval(), leases::sendSignsOfLife);
            background.every(Lane.INTERRUPTS, name, leases.checkInterval(), leases::interruptExpired);
        }
        BiConsumer<Lane, BooleanSupplier> whileOpen =
                (lane, round) -> background.repeat(lane, name, SCAN, () -> gate.isOpen() && round.getAsBoolean());
        whileOpen.accept(Lane.CASES, new ExpiredLeaseSweeper(engine)::round);
        whileOpen.accept(Lane.PURGE, purge::round);
        RecordSource source = engine.scope().source();
        if (source != null) {
            whileOpen.accept(Lane.CASES, new CaseWorker(engine, source)::round);
            whileOpen.accept(Lane.RELAY, new CompensationRelay(engine.scope(), source)::round);
        }
    }
}
