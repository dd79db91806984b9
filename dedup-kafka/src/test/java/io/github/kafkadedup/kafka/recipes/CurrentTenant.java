package io.github.kafkadedup.kafka.recipes;

/** What most applications with tenants have already. */
public final class CurrentTenant {
    private static final ThreadLocal<String> NAME = new ThreadLocal<>();

    private CurrentTenant() {}

    public static String get() {
        return NAME.get();
    }

    public static AutoCloseable set(String tenant) {
        String before = NAME.get();
        NAME.set(tenant);
        return () -> NAME.set(before);
    }
}
