package io.github.kafkadedup.core.key;

/**
 * A digest of an operation's content, to notice one key used for two different things.
 *
 * @param method identifies the way the digest was made; digests made in different ways say nothing about each other
 */
public record Fingerprint(long digest, int method) {
    /** Contradicts nothing, so the key alone decides. */
    public static final Fingerprint NONE = new Fingerprint(0, 0);

    public boolean contradicts(Fingerprint other) {
        return method == other.method && digest != other.digest;
    }
}
