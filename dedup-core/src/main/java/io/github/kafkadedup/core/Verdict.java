package io.github.kafkadedup.core;

import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * What a reconciler found out about an attempt or a step whose outcome was unknown. The library believes it, so a wrong
 * {@link #didNotHappen()} repeats the effect. When unsure, return {@link #cannotTell()}, or throw.
 */
public final class Verdict {
    /** The three things that a reconciler can say. */
    public enum Kind {
        HAPPENED,
        DID_NOT_HAPPEN,
        CANNOT_TELL
    }

    private final Kind kind;
    private final @Nullable Object result;

    private Verdict(Kind kind, @Nullable Object result) {
        this.kind = kind;
        this.result = result;
    }

    /** The effect happened. The reconciler's database writes commit together with the closing of the case. */
    public static Verdict happened() {
        return happened(null);
    }

    /** The effect happened, with this result. For a step, the work goes on with it. Otherwise it is the reply, and what duplicates get. */
    public static Verdict happened(@Nullable Object result) {
        return new Verdict(Kind.HAPPENED, result);
    }

    /** The effect did not happen and no longer can. The reconciler's writes roll back, and the work runs again. */
    public static Verdict didNotHappen() {
        return new Verdict(Kind.DID_NOT_HAPPEN, null);
    }

    /** Nothing is certain yet. The reconciler's writes roll back, and it is asked again later. */
    public static Verdict cannotTell() {
        return new Verdict(Kind.CANNOT_TELL, null);
    }

    /** Tells which of the three this is. */
    public Kind kind() {
        return kind;
    }

    /** Returns what was given to {@link #happened(Object)}, or null. */
    public @Nullable Object result() {
        return result;
    }

    @Override
    public String toString() {
        return kind.name().toLowerCase(Locale.ROOT).replace('_', ' ');
    }
}
