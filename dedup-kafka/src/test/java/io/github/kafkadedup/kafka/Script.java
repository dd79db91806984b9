package io.github.kafkadedup.kafka;

import io.github.kafkadedup.core.Tenants;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import org.springframework.jdbc.core.JdbcTemplate;

/** What the test's listeners do: book each entry, and then whatever the test has arranged for it. */
final class Script {
    final List<String> calls = new CopyOnWriteArrayList<>();
    private final Map<String, Step> steps = new ConcurrentHashMap<>();
    volatile JdbcTemplate jdbc;
    volatile Tenants tenants;

    interface Step {
        void run(int call) throws Exception;
    }

    void on(String entry, Step step) {
        steps.put(entry, step);
    }

    void fail(String entry, int times, Exception failure) {
        on(entry, call -> {
            if (call <= times) {
                throw failure;
            }
        });
    }

    void fail(String entry, int times) {
        fail(entry, times, new IOException("failing on purpose"));
    }

    void heal() {
        steps.clear();
    }

    int count(String entry) {
        return Collections.frequency(calls, entry);
    }

    void book(Object value) throws Exception {
        String entry = String.valueOf(value);
        calls.add(entry);
        write(entry);
        steps.getOrDefault(entry, call -> {}).run(count(entry));
    }

    /** Stands for an outside call. */
    void call(String entry) throws Exception {
        calls.add(entry);
        steps.getOrDefault(entry, call -> {}).run(count(entry));
    }

    void write(String entry) {
        jdbc.update("INSERT INTO ledger (entry) VALUES (?)", entry);
    }
}
