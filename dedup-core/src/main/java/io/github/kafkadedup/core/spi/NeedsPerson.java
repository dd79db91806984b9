package io.github.kafkadedup.core.spi;

/** Ends a replay or an ask that no later try could improve on. Its message tells the person why. */
public final class NeedsPerson extends RuntimeException {
    public NeedsPerson(String why) {
        super(why, null, false, false);
    }
}
