package io.github.kafkadedup.core.internal.runtime;

import io.github.kafkadedup.core.internal.local.DeliveryGate;
import io.github.kafkadedup.core.internal.lock.Locks;
import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
import java.util.concurrent.Semaphore;
import java.util.function.Supplier;

/**
 * What a deduplicator's scopes have in common, whatever their database.
 *
 * @param oneSuspect lets one record at a time run that may have killed a process
 */
public record SharedParts(
        Scheduler scheduler,
        SteadyClock clock,
        Locks locks,
        Results results,
        Supplier<DeliveryGate.Intake> intake,
        Semaphore oneSuspect) {}
