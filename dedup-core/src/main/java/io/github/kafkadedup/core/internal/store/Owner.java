package io.github.kafkadedup.core.internal.store;

import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Whose rows a statement is about: a scope's, or only one tenant's in it. */
record Owner(String scope, @Nullable String tenant) {
    String condition() {
        return tenant == null ? "scope = ?" : "scope = ? AND tenant = ?";
    }

    /** Returns the parameters of its condition, and the others behind them. */
    Object[] and(Object... others) {
        return Stream.concat(Stream.of(scope, tenant).filter(Objects::nonNull), Stream.of(others))
                .toArray();
    }
}
