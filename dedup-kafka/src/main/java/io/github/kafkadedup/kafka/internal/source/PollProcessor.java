package io.github.kafkadedup.kafka.internal.source;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.record.Unreadable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiPredicate;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;

/**
 * Takes the records of one poll through the engine, in order. Record listeners, group commits, batch listeners and
 * plain consumers differ only in how they turn a record into a {@link Received}, and in whether calls share a transaction.
 * It is for one thread.
 */
public final class PollProcessor {
    private final Subscription subscription;
    private final List<? extends ConsumerRecord<?, ?>> records;
    private final boolean together;
    private final @Nullable Result[] results;

    private @Nullable LookAhead lookAhead;
    private boolean anyRan;

    /** The application's side of a poll. */
    public interface Receiver {
        /** Returns null if the application leaves the record out, and throws if it cannot read it. */
        @Nullable
        Received receive(int index);
    }

    /**
     * What became of one record.
     *
     * @param call null if the record did not get that far
     * @param outcome null if the application left it out
     */
    public record Result(
            ConsumerRecord<?, ?> record,
            @Nullable Received call,
            @Nullable Operation operation,
            @Nullable Outcome<Object> outcome) {
        public boolean isSettled() {
            return outcome == null || Engine.isSettled(outcome);
        }

        public @Nullable Throwable failure() {
            return outcome instanceof Outcome.Failed<Object> failed ? failed.cause() : null;
        }
    }

    /** With {@code together}, as many records as possible share a transaction. Otherwise they share one look at the inbox. */
    public PollProcessor(Subscription subscription, List<? extends ConsumerRecord<?, ?>> records, boolean together) {
        this.subscription = subscription;
        this.records = records;
        this.together = together;
        results = new Result[records.size()];
    }

    /**
     * Processes the records up to the first that must come again, and returns that one's result, or null.
     *
     * @param disposes deals with a failure, and tells whether the poll may go on behind it
     */
    public @Nullable Result processAll(Receiver receiver, BiPredicate<Result, Throwable> disposes) {
        for (int index = 0; index < records.size(); index++) {
            Result result = process(index, receiver);
            Throwable failure = result.failure();
            if (!result.isSettled() && (failure == null || !disposes.test(result, failure))) {
                return result;
            }
        }
        return null;
    }

    /** Returns one record's result. Where records share a transaction, that may have been decided with an earlier one. */
    public Result process(int index, Receiver receiver) {
        if (results[index] == null) {
            deliverFrom(index, receiver);
        }
        Result result = requireNonNull(results[index]);
        results[index] = null;
        if (result.outcome() instanceof Outcome.Ran) {
            anyRan = true;
            subscription.noteSurvived(result.record());
        }
        if (result.isSettled()) {
            subscription.ownRetries().settled(result.record());
        }
        if (result.failure() != null && result.call() != null && result.operation() != null) {
            subscription.retries().remember(result.record(), result.call().scope(), result.operation());
        }
        if (!result.isSettled() || index == records.size() - 1) {
            forget();
        }
        return result;
    }

    public boolean anyRan() {
        return anyRan;
    }

    /** Releases the locks, and drops what is known of later records, since they may now be fetched again or held. */
    public void forget() {
        Arrays.fill(results, null);
        closeLookAhead();
    }

    private void closeLookAhead() {
        if (lookAhead != null) {
            lookAhead.close();
            lookAhead = null;
        }
    }

    /** Stops at a record that cannot be read: it will be parked, and those behind it may then have to be held. */
    private void deliverFrom(int first, Receiver receiver) {
        List<Integer> indexes = new ArrayList<>();
        RecordWork calls = new RecordWork(subscription, new ArrayList<>(), new ArrayList<>());
        LookAhead ahead = null;
        for (int index = first; index < (together ? records.size() : first + 1); index++) {
            Received call = null;
            try {
                Unreadable.throwIfFlagged(records.get(index));
                call = receiver.receive(index);
                if (call == null) {
                    results[index] = new Result(records.get(index), null, null, null);
                    continue;
                }
                ahead = together || !subscription.hasOneScope() ? null : lookAhead(index, call.scope());
                Operation operation = call.scope().operations().of(subscription, call.record(), call.payload());
                Throwable unparked = subscription.retries().unparkedFailure(call.record());
                if (unparked != null) {
                    results[index] = new Result(call.record(), call, operation, new Outcome.Failed<>(unparked));
                    break;
                }
                calls.operations().add(operation);
                calls.calls().add(call);
                indexes.add(index);
            } catch (RuntimeException | Error unreadable) {
                results[index] = new Result(records.get(index), call, null, new Outcome.Failed<>(unreadable));
                break;
            }
        }
        List<Outcome<Object>> outcomes = indexes.isEmpty()
                ? List.of()
                : ahead != null
                        ? List.of(ahead.deliver(calls.operations().get(0), calls))
                        : calls.calls().get(0).scope().engine().deliver(calls.operations(), calls);
        for (int i = 0; i < outcomes.size(); i++) {
            Received call = calls.calls().get(i);
            results[indexes.get(i)] =
                    new Result(call.record(), call, calls.operations().get(i), outcomes.get(i));
        }
    }

    private LookAhead lookAhead(int first, KafkaScope scope) {
        if (lookAhead == null || lookAhead.isStale()) {
            closeLookAhead();
            List<Operation> expected = new ArrayList<>(records.size() - first);
            for (ConsumerRecord<?, ?> record : records.subList(first, records.size())) {
                try {
                    expected.add(scope.keys()
                            .forecast(record, subscription.firstPosition(record))
                            .deliveredAt(Positions.of(record)));
                } catch (RuntimeException | Error e) {
                    // The record's own delivery will meet this again, and report it.
                }
            }
            lookAhead = scope.engine().lookAhead(expected);
        }
        return lookAhead;
    }
}
