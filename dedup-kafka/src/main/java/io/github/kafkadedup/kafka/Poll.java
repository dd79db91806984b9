package io.github.kafkadedup.kafka;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.LookAhead;
import io.github.kafkadedup.core.Operation;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;

/** The records that this thread's container is delivering one by one, and what is known ahead about them. */
final class Poll {
    private static final ThreadLocal<@Nullable Poll> CURRENT = new ThreadLocal<>();

    private final List<ConsumerRecord<?, ?>> records;
    private final @Nullable Operation[] derived;
    private int cursor;
    private @Nullable LookAhead lookAhead;
    private @Nullable Group group;

    private Poll(List<ConsumerRecord<?, ?>> records) {
        this.records = records;
        this.derived = new Operation[records.size()];
    }

    static void begin(List<ConsumerRecord<?, ?>> records) {
        if (!records.isEmpty()) {
            end();
            CURRENT.set(new Poll(records));
        }
    }

    static void end() {
        Poll poll = CURRENT.get();
        if (poll != null) {
            poll.forget();
            CURRENT.remove();
        }
    }

    /** Moves on to the record. One that the poll does not have becomes a poll of its own. */
    static Poll at(ConsumerRecord<?, ?> record) {
        Poll poll = CURRENT.get();
        for (; poll != null && poll.cursor < poll.records.size(); poll.cursor++) {
            if (Positions.same(poll.records.get(poll.cursor), record)) {
                return poll;
            }
        }
        begin(List.of(record));
        return requireNonNull(CURRENT.get());
    }

    /** Returns the operation that the look-ahead derived in full for the present record, if that was from this payload. */
    @Nullable
    Operation derived(ConsumerRecord<?, ?> record, @Nullable Object payload) {
        @SuppressWarnings("ReferenceEquality")
        boolean same = record == records.get(cursor) && payload == record.value();
        return same ? derived[cursor] : null;
    }

    LookAhead lookAhead(ContainerGuard guard, Handler handler) {
        KafkaScope scope = handler.scope();
        if (lookAhead == null || lookAhead.isStale()) {
            forget();
            List<Operation> expected = new ArrayList<>(records.size() - cursor);
            for (int i = cursor; i < records.size(); i++) {
                ConsumerRecord<?, ?> record = records.get(i);
                try {
                    // Deriving a poll in one loop is much quicker than between the round trips of its records.
                    if (guard.leavesRecordsAlone()
                            && handler.method().payloadType().isInstance(record.value())) {
                        derived[i] = guard.operation(scope, record, record.value());
                    }
                    expected.add(
                            derived[i] != null
                                    ? derived[i]
                                    : scope.keys().forecast(record, guard.firstPosition(record)));
                } catch (RuntimeException e) {
                    // The record's own delivery will meet this again, and report it.
                }
            }
            lookAhead = scope.engine().lookAhead(expected);
        }
        return lookAhead;
    }

    /** Returns the record's place in a group that has run, running one from this record on if need be. */
    Group.Member member(ConsumerRecord<?, ?> record, Function<List<ConsumerRecord<?, ?>>, Group> runner) {
        Group.Member member = group == null ? null : group.take(record);
        if (member == null) {
            group = runner.apply(rest());
            member = requireNonNull(group.take(record));
        }
        return member;
    }

    private List<ConsumerRecord<?, ?>> rest() {
        return records.subList(cursor, records.size());
    }

    /** After a setback the container may seek back, so the locks go now and nothing known ahead counts any more. */
    void finishRecord(boolean settled) {
        if (cursor == records.size() - 1) {
            end();
        } else if (!settled) {
            forget();
        }
    }

    private void forget() {
        if (lookAhead != null) {
            lookAhead.close();
        }
        lookAhead = null;
        group = null;
    }
}
