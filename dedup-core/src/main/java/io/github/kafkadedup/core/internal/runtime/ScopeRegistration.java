package io.github.kafkadedup.core.internal.runtime;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.internal.purge.Retention;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.Stamp;
import io.github.kafkadedup.core.internal.store.ScopeTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.ScopeSpec;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.util.Assert;

/** Stores what a scope is, and refuses another application, or a key definition that would forget the keys made so far. */
record ScopeRegistration(
        ScopeSpec spec,
        @Nullable String application,
        DedupSettings.PerScope settings,
        Retention retention,
        Optional<Duration> window) {
    private static final Logger LOG = LoggerFactory.getLogger(ScopeRegistration.class);

    void storeIn(Store store) {
        RecordSource source = spec.source();
        ScopeInfo wanted = new ScopeInfo(
                spec.action().name(),
                spec.keySource(),
                spec.keyDefinition(),
                spec.keyParts(),
                spec.action().canBeAsked(),
                source == null ? null : source.compensationTopic(),
                window.orElse(null),
                spec.action().effects(),
                spec.hasTenants(),
                store.database().name());
        Store.retrying(() -> store.transaction(tables -> {
            boolean isNew = tables.scopes().find(wanted.name()).isEmpty();
            if (isNew) {
                tables.scopes().insert(wanted);
            }
            String owner = tables.scopes().claim(wanted.name(), application);
            Assert.state(
                    owner == null || owner.equals(application) || settings.isShared(),
                    () -> "the scope " + wanted.name() + " belongs to the application '" + owner + "', and this one "
                            + (application == null ? "has no spring.application.name" : "is '" + application + "'")
                            + ". Each would skip what the other has handled. Give this one another scope or, if they do"
                            + " the same work, set dedup.scopes." + wanted.name() + ".shared=true");
            Assert.state(
                    !tables.scopes().has(wanted.name(), ScopeTable.Flag.RESETTING),
                    "a reset of scope " + wanted.name()
                            + " has begun and not ended, so only some of its keys are forgotten. Let it end, or type dedup reset again");
            // Read under the claim's lock: another instance may just have made the very same change.
            ScopeInfo stored = tables.scopes().lock(wanted.name());
            if (!hasSameKeys(stored, wanted)) {
                changeKeys(tables, stored, wanted, settings.isAcceptKeyChange(), application);
            } else if (!settings.isAcceptKeyChange()) {
                tables.scopes().set(wanted.name(), ScopeTable.Flag.KEY_CHANGE_USED, false);
            }
            requireSameOrder(tables, stored, wanted);
            // A database that was made as a copy of another must not pass for that one.
            if (wanted.database() != null && (isNew || !wanted.database().equals(stored.database()))) {
                tables.scopes()
                        .setInboxId(
                                wanted.name(),
                                Stamp.inboxOfTenants(
                                        wanted.name(),
                                        ThreadLocalRandom.current().nextLong()));
            }
            tables.scopes().update(wanted);
            tables.scopes().setRetention(wanted.name(), wanted.retention());
            tables.scopes().setFixedRetention(wanted.name(), !retention.isAuto());
            return true;
        }));
    }

    /** The tenant is a part of a record's order, so a new record would not be held behind a case from before the change. */
    private static void requireSameOrder(Tables tables, ScopeInfo stored, ScopeInfo wanted) {
        long open = stored.hasTenants() == wanted.hasTenants()
                ? 0
                : tables.caseQueries().ordered(wanted.name())
                        + tables.overview().backlog(wanted.name()).postponed().cases();
        Assert.state(
                open == 0,
                () -> "the scope " + wanted.name() + (wanted.hasTenants() ? " had no tenant" : " had a tenant")
                        + " so far, and " + open
                        + " record(s) from that time are still open or postponed, which new ones would overtake. Start it as it was, and let them run or decide them first");
    }

    private static boolean hasSameKeys(ScopeInfo stored, ScopeInfo wanted) {
        return stored.keyDefinition().isEmpty()
                ? stored.keySource() == wanted.keySource()
                        && (wanted.keyParts() == 0 || stored.keyParts() == wanted.keyParts())
                : stored.keyDefinition().equals(wanted.keyDefinition());
    }

    /** A setting that was left in the configuration must not wave a later mistake through. */
    private static void changeKeys(
            Tables tables, ScopeInfo stored, ScopeInfo wanted, boolean accepted, @Nullable String application) {
        String scope = wanted.name();
        String setting = "dedup.scopes." + scope + ".accept-key-change";
        String was = stored.keyDefinition().isEmpty()
                ? "an import as " + stored.keySource() + " with " + stored.keyParts() + " parts"
                : stored.keyDefinition();
        long keys = tables.scopeRows().keys(scope).count();
        String refusal =
                "the keys of scope %s were made from %s, and would now be made from %s. That forgets its %s stored key(s). Change it back, or "
                        .formatted(scope, was, wanted.keyDefinition(), keys);
        Assert.state(accepted, refusal + "set " + setting + "=true");
        Assert.state(
                !tables.scopes().has(scope, ScopeTable.Flag.KEY_CHANGE_USED),
                refusal + "accept this change too: " + setting
                        + " accepts only one, and has been used. Start once without it, with the keys as they were, and then set it again");
        String change = "from " + was + " to " + wanted.keyDefinition() + ", which forgets " + keys + " stored key(s)";
        tables.scopes().set(scope, ScopeTable.Flag.KEY_CHANGE_USED, true);
        tables.scopes()
                .note(
                        scope,
                        HistoryEntry.byEngine(
                                "key change", (application == null ? "" : "By " + application + ", ") + change));
        LOG.warn("Scope {}: its keys change {}. Remove {} now", scope, change, setting);
    }
}
