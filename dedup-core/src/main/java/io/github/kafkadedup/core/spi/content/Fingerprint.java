package io.github.kafkadedup.core.spi.content;

/**
 * A digest of an operation's content, to notice one key used for two different things. It is made from what the
 * deserializer gave, so equal fingerprints show a copy, but unequal ones may only show a deploy.
 *
 * @param method identifies the way the digest was made: the payload's class and the ignored fields
 * @param type a digest of the record's type; {@link #UNTYPED} where it has none, and 0 where nobody looked
 */
public record Fingerprint(long digest, int method, int type) {
    /** Matches everything, so the key alone decides. */
    public static final Fingerprint NONE = new Fingerprint(0, 0);

    /** Even, where the digest of a type is odd. */
    public static final int UNTYPED = 2;

    public Fingerprint(long digest, int method) {
        this(digest, method, 0);
    }

    public Fingerprint withType(int type) {
        return isNone() ? this : new Fingerprint(digest, method, type);
    }

    public boolean isNone() {
        return method == 0;
    }

    /** Tells whether the content is the same, whatever its type. */
    public boolean hasSameDigest(Fingerprint other) {
        return isNone() || other.isNone() || digest == other.digest;
    }

    public boolean matches(Fingerprint other) {
        return isNone()
                || other.isNone()
                || (digest == other.digest && (type == other.type || (type | other.type) == UNTYPED));
    }

    public boolean hasOtherType(Fingerprint other) {
        return type != 0 && other.type != 0 && type != other.type;
    }

    /** Tells whether both were made in the same way, and still differ. */
    public boolean contradicts(Fingerprint other) {
        return method == other.method && digest != other.digest;
    }
}
