package io.github.kafkadedup.core.internal.cases;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Work;
import org.jspecify.annotations.Nullable;

/** Sees to it that a case's record runs only in the database of the tenant that it names. */
public interface Forwarding {
    /** For a scope without tenants. */
    Forwarding NONE = (taken, decoded, work) -> null;

    /** Returns null if the record may run in the case's own database, and otherwise what has become of it. */
    @Nullable
    Outcome<Object> unlessHere(StoredCase taken, Operation decoded, Work work);
}
