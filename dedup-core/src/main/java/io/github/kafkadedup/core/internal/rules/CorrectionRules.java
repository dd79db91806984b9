package io.github.kafkadedup.core.internal.rules;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.State;
import java.util.Collection;

/** Whether a case's record may be given another value. It has no effects. */
public final class CorrectionRules {
    private CorrectionRules() {}

    /** Takes the case as the person saw it, and the rows of the keys that its record has or has run under. */
    public static Decision.Result judge(Case seen, Case now, Collection<InboxRow> rows) {
        if (!now.isOpen()) {
            return Decision.Result.CLOSED_OTHERWISE;
        }
        if (!now.position().equals(seen.position())) {
            return Decision.Result.OUTDATED;
        }
        if (now.decisions() != seen.decisions()) {
            return Decision.Result.DECIDED_MEANWHILE;
        }
        if (rows.stream().anyMatch(row -> row.state() == State.PROCESSING || row.alive())) {
            return Decision.Result.RUNNING;
        }
        if (now.reason() == Reason.UNKNOWN
                || now.reason() == Reason.CONFLICT
                || !rows.stream().allMatch(CorrectionRules::hadNoEffect)) {
            return Decision.Result.MAY_HAVE_HAPPENED;
        }
        return now.kept().hasBytes() ? Decision.Result.APPLIED : Decision.Result.NO_BYTES;
    }

    public static boolean hadNoEffect(InboxRow row) {
        return row.state() == State.FAILED && !row.hasJournal();
    }
}
