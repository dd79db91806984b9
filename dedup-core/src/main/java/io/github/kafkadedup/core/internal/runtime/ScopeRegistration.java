package io.github.kafkadedup.core.internal.runtime;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.ScopeSpec;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** Stores what a scope is, and refuses another application, or a key definition that would forget the keys made so far. */
final class ScopeRegistration {
    private ScopeRegistration() {}

    static void store(
            Store store,
            ScopeSpec spec,
            @Nullable String application,
            DedupSettings.PerScope settings,
            @Nullable Duration retention) {
        RecordSource source = spec.source();
        ScopeInfo wanted = new ScopeInfo(
                spec.action().name(),
                spec.keySource(),
                spec.keyDefinition(),
                spec.keyParts(),
                spec.action().canBeAsked(),
                source == null ? null : source.compensationTopic(),
                retention);
        Store.retrying(() -> store.transaction(tables -> {
            ScopeInfo stored = tables.scopes().find(wanted.name()).orElse(null);
            if (stored == null) {
                tables.scopes().insert(wanted);
            }
            String owner = tables.scopes().claim(wanted.name(), application);
            Assert.state(
                    owner == null || owner.equals(application) || settings.isShared(),
                    () -> "the scope " + wanted.name() + " belongs to the application '" + owner + "', and this one "
                            + (application == null ? "has no spring.application.name" : "is '" + application + "'")
                            + ". Each would skip what the other has handled. Give this one another scope or, if they do"
                            + " the same work, set dedup.scopes." + wanted.name() + ".shared=true");
            if (stored != null) {
                requireSameKeys(stored, wanted, settings.isAcceptKeyChange());
            }
            tables.scopes().update(wanted);
            tables.scopes().setRetention(wanted.name(), retention);
            return true;
        }));
    }

    private static void requireSameKeys(ScopeInfo stored, ScopeInfo wanted, boolean acceptKeyChange) {
        boolean imported = stored.keyDefinition().isEmpty();
        boolean same = imported
                ? stored.keySource() == wanted.keySource()
                        && (wanted.keyParts() == 0 || stored.keyParts() == wanted.keyParts())
                : stored.keyDefinition().equals(wanted.keyDefinition());
        if (!same && !acceptKeyChange) {
            throw new IllegalStateException("the keys of scope " + wanted.name() + " were made from "
                    + (imported
                            ? "an import as " + stored.keySource() + " with " + stored.keyParts() + " parts"
                            : stored.keyDefinition())
                    + ", and would now be made from " + wanted.keyDefinition()
                    + ". That forgets every stored key. Change it back, or set dedup.scopes." + wanted.name()
                    + ".accept-key-change=true");
        }
    }
}
