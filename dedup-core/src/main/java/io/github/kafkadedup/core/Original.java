package io.github.kafkadedup.core;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A record's bytes, as a case keeps them.
 *
 * @param kept how faithful they are
 */
@SuppressWarnings("ArrayRecordComponent") // Up to a megabyte each, and never compared.
public record Original(Kept kept, byte @Nullable [] key, byte @Nullable [] value, List<Header> headers) {
    /** Stands for a record whose bytes nobody has. It is not a tombstone, and cannot be replayed. */
    public static final Original NONE = new Original(Kept.NONE, null, null, List.of());

    /** One header. Names may repeat. */
    public record Header(String name, byte @Nullable [] value) {}

    /** What a case has of its record. */
    public enum Kept {
        /** The very bytes that the producer sent. */
        ORIGINAL,
        /** The source no longer had the record, so this is the deserialised one, written out again. */
        IN_HAND,
        /** There are no bytes: it is a call's case, or the record was gone. */
        NONE,
        /** The case is closed. */
        ERASED,
        /** A person has replaced the value. */
        CORRECTED;

        /** Tells whether there is a record to show and to replay. */
        public boolean hasBytes() {
            return this == ORIGINAL || this == IN_HAND || this == CORRECTED;
        }
    }
}
