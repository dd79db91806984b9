package io.github.kafkadedup.core.spi.content;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.security.DigestOutputStream;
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
        return bytes(value, 0, value.length);
    }

    Hasher bytes(byte[] array, int from, int length) {
        makeRoom(Integer.BYTES + length).putInt(length);
        if (length <= pending.remaining()) {
            pending.put(array, from, length);
        } else {
            makeRoom(length);
            sha256.update(array, from, length);
        }
        return this;
    }

    /** Adds what {@link #bytes(byte[])} would for the stream's content, without holding that in memory. */
    public Hasher bytes(InputStream content, int length) throws IOException {
        makeRoom(Integer.BYTES).putInt(length);
        makeRoom(Integer.MAX_VALUE);
        content.transferTo(new DigestOutputStream(OutputStream.nullOutputStream(), sha256));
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
        return value == null ? tag('0') : tag('1').bytes(KeyParts.bytes(value));
    }

    Hasher tag(char kind) {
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

    /** Undoes {@link #exactBytes}. */
    static String exactText(byte[] array, int from, int length) {
        return length > 0 && array[from] == (byte) 0xFF
                ? ByteBuffer.wrap(array, from + 1, length - 1).asCharBuffer().toString()
                : new String(array, from, length, UTF_8);
    }

    /** Returns the stored digest of a Kafka key that a person could type, or null for any other. */
    public static @Nullable Long ofRecordKey(String scope, @Nullable Object key) {
        return key instanceof CharSequence || key instanceof Number || key instanceof UUID || key instanceof byte[]
                ? new Hasher().text(scope).part(key).uuid().getMostSignificantBits()
                : null;
    }
}
