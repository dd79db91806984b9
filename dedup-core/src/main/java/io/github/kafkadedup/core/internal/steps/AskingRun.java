package io.github.kafkadedup.core.internal.steps;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.internal.rules.StepEntry;
import io.github.kafkadedup.core.spi.NeedsPerson;
import java.lang.reflect.Type;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** A run that only goes as far as the doubtful step, to ask that step's reconciler. It starts no step, and is rolled back. */
public final class AskingRun extends StepRun {
    private final StepEntry doubtful;
    private @Nullable Answer answer;
    private @Nullable Throwable failure;

    /** What the run has found out. */
    public sealed interface Answer {
        /** The entry has the step's result. */
        record Happened(StepEntry finished) implements Answer {}

        record DidNotHappen() implements Answer {}

        /** Nobody knows, and nobody needs to. */
        record Repeatable() implements Answer {}
    }

    /** An {@code Error}, so that the work's own handling of exceptions does not take it for a failure of the step. */
    private static final class End extends Error {
        End() {
            super("This run was only to ask about a doubtful step, and is over", null, false, false);
        }
    }

    public AskingRun(Results results, UUID key, List<StepEntry> entries, StepEntry doubtful) {
        super(results, key, entries);
        this.doubtful = doubtful;
    }

    @Override
    void requireGoingOn(StepSpec step) {
        if (answer != null || failure != null) {
            throw new End();
        }
    }

    @Override
    @Nullable
    Object reach(StepSpec step, @Nullable Type type, StepSpec.Code<?> effect, StepEntry.Next next) throws Exception {
        StepEntry own = journal.get(step.name());
        if (next == StepEntry.Next.THROW_AGAIN) {
            throw thrownAgain(requireNonNull(own));
        }
        try {
            if (next == StepEntry.Next.RETURN_RESULT || (own != null && own.hasLostWrites())) {
                return read(requireNonNull(own), type);
            }
            if (!step.name().equals(doubtful.name())) {
                throw notReached("comes to the step " + step.name() + " first");
            }
            answer = ask(step, type);
        } catch (Exception | Error e) {
            failure = e;
        }
        throw new End();
    }

    private Answer ask(StepSpec step, @Nullable Type type) throws Exception {
        StepSpec.Code<Verdict> reconciler = step.reconciler();
        if (reconciler == null && !step.repeatable()) {
            throw new NeedsPerson("The step " + step.name() + " has no reconciler");
        }
        Verdict verdict = reconciler == null ? null : enter(step, reconciler);
        if (verdict == null || verdict.kind() == Verdict.Kind.CANNOT_TELL) {
            Assert.state(step.repeatable(), "The reconciler cannot tell");
            return new Answer.Repeatable();
        }
        if (verdict.kind() == Verdict.Kind.DID_NOT_HAPPEN) {
            return new Answer.DidNotHappen();
        }
        if (type != null && verdict.result() == null) {
            throw new NeedsPerson("The reconciler says that the step " + step.name() + " happened, but gives no result."
                    + " Have it return Verdict.happened(result), or give the result yourself");
        }
        StepEntry finished = finished(doubtful, type, verdict.result());
        var unused = read(finished, type);
        return new Answer.Happened(finished);
    }

    private NeedsPerson notReached(String instead) {
        return new NeedsPerson("The step " + doubtful.name() + " is in doubt, but the work now " + instead
                + ". A deploy may have renamed or removed it");
    }

    /**
     * Returns the answer, or throws why there is none.
     *
     * @param thrown what the work threw, or null
     */
    public Answer answer(@Nullable Throwable thrown) throws Throwable {
        if (answer == null) {
            throw failure != null ? failure : thrown != null ? thrown : notReached("ends without it");
        }
        return answer;
    }
}
