package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.local.FailoverGuard;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.Witnesses;
import io.github.kafkadedup.core.internal.loss.LossWatch;
import io.github.kafkadedup.core.internal.parking.Doubts;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.LossRules;
import io.github.kafkadedup.core.internal.rules.Witness;
import io.github.kafkadedup.core.internal.steps.JournaledRun;
import io.github.kafkadedup.core.internal.steps.MayHaveRun;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.SuspectTable;
import io.github.kafkadedup.core.internal.transaction.TenantAway;
import io.github.kafkadedup.core.spi.Work;
import org.jspecify.annotations.Nullable;

/** The operations whose outside effects may have happened in a stretch that the database has lost. None is repeated on a guess. */
public record Suspects(
        ScopeSettings scope,
        Store store,
        LossWatch losses,
        Witnesses witnesses,
        Reconciliation reconciliation,
        Doubts doubts) {
    /** Tells whether EXTERNAL work has to be asked about. Once it has had its doubt, that doubt's verdict holds. */
    boolean needsAsking(Claim claim) {
        LossRules rules = losses.rules();
        if (scope.effects() != Effects.EXTERNAL
                || rules.handling(claim.operation().origin()) == LossRules.Handling.AS_USUAL) {
            return false;
        }
        SuspectTable.Suspect known = known(claim);
        return known == null || known.epoch() != rules.timeline().epoch();
    }

    private SuspectTable.@Nullable Suspect known(Claim claim) {
        return claim.previous() == null ? null : store.tables().suspects().read(claim.hash());
    }

    /** Returns null if the work did not happen, and may run. */
    @Nullable
    Outcome<Object> ask(Claim claim, Work work) {
        Verdict verdict = Verdict.cannotTell();
        Throwable thrown = null;
        FailoverGuard guard = new FailoverGuard(witnesses);
        try {
            reconciliation
                    .transaction()
                    .transaction()
                    .tryTenant(claim.operation().tenant());
            verdict = scope.action().hasReconciler() ? reconciliation.askAboutLost(claim, work, guard) : verdict;
        } catch (LostRace | InboxException e) {
            throw e;
        } catch (TenantAway e) {
            return new Outcome.Deferred<>(Outcome.Obstacle.TENANT_AWAY);
        } catch (Throwable failure) {
            // The database may have gone back once more. A case now would stand in front of what that has lost.
            if (Trouble.of(failure) != Trouble.NONE && reconciliation.failures().takeFreeDeferral(claim.hash())) {
                return new Outcome.Deferred<>(Outcome.Obstacle.DATABASE_AWAY);
            }
            thrown = failure;
        }
        return switch (verdict.kind()) {
            case HAPPENED -> {
                guard.committed(claim, Witness.DONE);
                yield new Outcome.Duplicate<>(verdict.result(), false);
            }
            case DID_NOT_HAPPEN -> losses.hasLanded() ? null : new Outcome.Deferred<>(Outcome.Obstacle.BUSY);
            case CANNOT_TELL -> doubts.ofLostWork(claim, new MayHaveRun("this work", thrown), suspect(claim));
        };
    }

    private SuspectTable.Suspect suspect(Claim claim) {
        return new SuspectTable.Suspect(losses.rules().timeline().epoch(), claim.attempt() - 1);
    }

    /** Called once a claim with steps has committed. Its key stays a suspect until its work is over. */
    JournaledRun.@Nullable Gap gapInJournal(Claim claim) {
        LossRules rules = losses.rules();
        SuspectTable.Suspect known = known(claim);
        boolean isNew = known == null || known.epoch() != rules.timeline().epoch();
        if (isNew && rules.handling(claim.operation().origin()) != LossRules.Handling.AS_USUAL) {
            known = suspect(claim);
            store.tables().suspects().write(claim.hash(), known);
        }
        return known == null ? null : new JournaledRun.Gap(known.attempt(), losses.hasLanded());
    }

    /** Called for an attempt that has ended, and whose journal lacks a step that it has called. A verdict may have removed that. */
    void noteGapInJournal(Claim claim) {
        if (!store.tables().caseQueries().hasBeenDenied(claim.hash())) {
            store.tables()
                    .suspects()
                    .write(
                            claim.hash(),
                            new SuspectTable.Suspect(losses.rules().timeline().epoch(), claim.attempt()));
        }
    }
}
