package io.github.kafkadedup.core.key;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** SHA-256 over a sequence of values, each behind its length, so that neighbours cannot run into each other. */
public final class Hasher {
    // Most values are a few bytes, and a call into the digest costs more than copying them.
    private final ByteBuffer pending = ByteBuffer.allocate(256);
    private final MessageDigest sha256;

    public Hasher() {
        try {
            sha256 = MessageDigest.getInstance("SHA-256");
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException("Every Java platform has SHA-256", e);
        }
    }

    public Hasher bytes(byte[] value) {
        makeRoom(Integer.BYTES + value.length).putInt(value.length);
        if (value.length <= pending.remaining()) {
            pending.put(value);
        } else {
            makeRoom(value.length);
            sha256.update(value);
        }
        return this;
    }

    private ByteBuffer makeRoom(int size) {
        if (size > pending.remaining()) {
            sha256.update(pending.flip());
            pending.clear();
        }
        return pending;
    }

    public Hasher text(String value) {
        return bytes(exactBytes(value));
    }

    /** Adds a value of any type that can be part of a key. Null differs from every value. */
    public Hasher part(@Nullable Object value) {
        return value == null ? mark('0') : mark('1').bytes(KeyParts.bytes(value));
    }

    Hasher mark(char kind) {
        makeRoom(1).put((byte) kind);
        return this;
    }

    public byte[] digest() {
        sha256.update(pending.flip());
        return sha256.digest();
    }

    /** Returns the first 128 bits as a version 8 UUID, which any system downstream accepts as an idempotency key. */
    public UUID uuid() {
        ByteBuffer digest = ByteBuffer.wrap(digest());
        return new UUID((digest.getLong() & ~0xF000L) | 0x8000L, (digest.getLong() & ~(3L << 62)) | (1L << 63));
    }

    /** UTF-8, except for text with half a surrogate pair, which that encoding would turn into a question mark. */
    static byte[] exactBytes(String text) {
        for (int i = 0; i < text.length(); i++) {
            if (Character.isSurrogate(text.charAt(i)) && Character.isBmpCodePoint(text.codePointAt(i++))) {
                ByteBuffer units = ByteBuffer.allocate(1 + 2 * text.length()).put((byte) 0xFF);
                units.asCharBuffer().put(text);
                return units.array();
            }
        }
        return text.getBytes(UTF_8);
    }
}
