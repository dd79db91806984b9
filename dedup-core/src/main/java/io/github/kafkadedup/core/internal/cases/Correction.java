package io.github.kafkadedup.core.internal.cases;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.internal.json.Json;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.CorrectionRules;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.key.Difference;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.NeedsPerson;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.compare.Differences;
import io.github.kafkadedup.core.spi.compare.Fingerprinter;
import java.util.Collection;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;

/** Gives a case's record the value that a person has mended, and later the key that this value has. */
public final class Correction {
    private Correction() {}

    /** Without an entry for the history, nothing is written. */
    public static Decision.Result submit(Tables tables, Case seen, byte[] value, @Nullable HistoryEntry history) {
        StoredCase stored = tables.caseQueries().byId(seen.id());
        if (stored == null) {
            return Decision.Result.CLOSED_OTHERWISE;
        }
        // Read after the case, so that a claim made since then fails the case's compare-and-set.
        Collection<InboxRow> rows = tables.inbox()
                .read(List.of(stored.view().key().hash(), stored.replayKey().hash()))
                .values();
        Decision.Result result = CorrectionRules.judge(seen, stored.view(), rows);
        if (result != Decision.Result.APPLIED) {
            return result;
        }
        Original old = tables.caseQueries().original(seen.id());
        if (Differences.isJson(old.value()) && !Differences.isJson(value)) {
            throw new IllegalArgumentException(
                    "The record's value is a JSON object or array, and the corrected one is not" + whyNotJson(value));
        }
        if (history != null) {
            tables.cases()
                    .note(stored.id(), new HistoryEntry(history.actor(), "corrected", changes(old.value(), value)));
            tables.cases()
                    .correct(stored, new Original(Original.Kept.CORRECTED, old.key(), value, old.headers()), history);
            tables.cases().countDecision(stored.id());
        }
        return result;
    }

    private static String whyNotJson(byte[] value) {
        try {
            var unused = Json.read(value, Object.class);
            return "";
        } catch (JacksonException e) {
            return ": " + e.getOriginalMessage()
                    + (e.getLocation() == null
                            ? ""
                            : ", in line " + e.getLocation().getLineNr());
        }
    }

    /** Only the names, since the history outlives the record. */
    private static String changes(byte @Nullable [] old, byte[] value) {
        Differences differences = new Differences(true);
        new Fingerprinter(List.of(), List.of(), "").compare(old, value, differences);
        String names = differences.list().stream().map(Difference::field).collect(Collectors.joining(", "));
        return names.isEmpty() ? "The content is the same" : "Changed " + names;
    }

    /**
     * The record runs under the key that it now has, so that a mended copy from its producer is a duplicate. Its old key is
     * discarded, so that a copy of the faulty record is one too.
     */
    static void changeKey(Tables tables, StoredCase taken, Operation decoded) {
        Case parked = taken.view();
        InboxRow old = tables.inbox().read(parked.key().hash());
        InboxRow wanted = tables.inbox().read(decoded.hash());
        if (old != null && !CorrectionRules.hadNoEffect(old)) {
            throw new NeedsPerson(
                    "The correction changes the key, and a copy has had an effect under the old one since");
        }
        if (wanted != null && wanted.isFinal() && wanted.isAt(taken.position())) {
            throw new NeedsPerson("The correction goes back to a key that an earlier correction has given up");
        }
        // A position has no copies, and should the record turn out a CONFLICT, its replay needs that key.
        if (parked.key().source() != KeySource.NONE && parked.key().source() != KeySource.POSITION) {
            Operation faulty = Operation.ofCall(parked.key(), taken.fingerprint())
                    .with(parked.key(), taken.position())
                    .ofTenant(parked.tenant());
            tables.inbox()
                    .claim(
                            List.of(new Claim(0, faulty.with(Operation.Traits.NONE, decoded.recordKeyDigest()), old)),
                            new InboxTable.Terms(parked.scope(), InboxTransition.DISCARD));
        }
        tables.cases()
                .changeKey(
                        taken,
                        decoded,
                        HistoryEntry.byEngine(
                                "key changed", "The corrected record runs under the key that it has now"));
    }
}
