package io.github.kafkadedup.core;

/** Who did what to a case and why, for its history. */
record Remark(String actor, String action, String note) {
    static final String ENGINE = "dedup";
    static final String RECONCILER = "reconciler";

    static Remark byEngine(String action, String note) {
        return new Remark(ENGINE, action, note);
    }
}
