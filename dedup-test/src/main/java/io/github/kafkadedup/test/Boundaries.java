package io.github.kafkadedup.test;

import io.github.kafkadedup.test.internal.FaultyDataSource;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/** Names the points of one delivery at which a crash matters: the library's writes, and their commits. */
final class Boundaries {
    static final String COMMIT = "the commit";
    static final String END_OF = "the end of ";

    private final List<String> names = new CopyOnWriteArrayList<>();
    private String step = "";
    private boolean ending;
    private boolean hasHooks;

    /** Returns the call's number among the boundaries, or -1 if it is none. */
    synchronized int count(FaultyDataSource.Execution call) {
        String name = name(call);
        if (name != null) {
            names.add(name);
        }
        return name == null ? -1 : names.size() - 1;
    }

    private @Nullable String name(FaultyDataSource.Execution call) {
        boolean writesInbox = call.insertsOrUpdates("dedup_inbox");
        // The record of success is no boundary, since quick work sends it with the commit.
        ending |= writesInbox && !names.isEmpty();
        hasHooks |= call.inserts("dedup_hooks");
        if (call.isCommit()) {
            String last = names.isEmpty() ? null : names.get(names.size() - 1);
            if (ending || writesInbox) {
                ending = false;
                return COMMIT;
            }
            return last == null || last.startsWith("the commit")
                    ? null
                    : isOfStep(last) ? "the commit of " + last : COMMIT;
        }
        if (call.inserts("dedup_step")) {
            step = "step '" + call.parameter(2) + "'";
            return "the start of " + step;
        }
        if (call.updates("dedup_step")) {
            return END_OF + step;
        }
        if (call.inserts("dedup_outbox")) {
            return hasHooks ? "the storing of its hook's send" : "the storing of its sends";
        }
        return writesInbox && names.isEmpty() ? "the claim" : null;
    }

    static boolean isOfStep(String name) {
        return name.contains(" of step ");
    }

    List<String> names() {
        return List.copyOf(names);
    }
}
