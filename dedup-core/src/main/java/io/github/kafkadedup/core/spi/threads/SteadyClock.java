package io.github.kafkadedup.core.spi.threads;

/** The clock for all waits and ages within one process. It never jumps. What instances share goes by the database's clock. */
@FunctionalInterface
public interface SteadyClock {
    SteadyClock SYSTEM = System::nanoTime;

    long nanos();

    default Moment now() {
        return new Moment(this, nanos());
    }
}
