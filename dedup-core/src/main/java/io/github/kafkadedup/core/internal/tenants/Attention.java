package io.github.kafkadedup.core.internal.tenants;

/** What the background work on a database learns from the deliveries to it, and they from that. */
public interface Attention {
    /** The main database is always watched, and has no other to stand in for it. */
    Attention OF_MAIN = new Attention() {
        @Override
        public void noteUse() {}

        @Override
        public void noteAway(String why) {}

        @Override
        public boolean isAway() {
            return false;
        }
    };

    /** Has the database's background work run for a while. */
    void noteUse();

    /** Keeps deliveries from it, until the background work finds that it answers. */
    void noteAway(String why);

    boolean isAway();
}
