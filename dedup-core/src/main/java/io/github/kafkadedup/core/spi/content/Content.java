package io.github.kafkadedup.core.spi.content;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A payload as expressions and fingerprints see it. JSON is read at most once, and only if somebody asks. */
public final class Content {
    private static final String BYTE_ORDER_MARK = "\uFEFF";
    private static final byte[] BYTE_ORDER_BYTES = BYTE_ORDER_MARK.getBytes(UTF_8);

    private final @Nullable Object payload;
    private @Nullable JsonTree tree;
    private @Nullable Content unmarked;

    public Content(@Nullable Object payload) {
        this.payload = payload == null ? null : plain(payload);
    }

    /** Leaves text, bytes, or an object that is neither. */
    private static Object plain(Object payload) {
        if (payload instanceof CharSequence || isJsonNode(payload.getClass())) {
            return payload.toString();
        }
        return payload instanceof ByteBuffer ? requireNonNull(BinaryPayloads.bytes(payload)) : payload;
    }

    /** By name, so that Jackson 2's trees count as well as Jackson 3's. */
    public static boolean isJsonNode(Class<?> type) {
        return type.getName().contains(".jackson.databind.") && Iterable.class.isAssignableFrom(type);
    }

    public boolean isAbsent() {
        return payload == null;
    }

    /** Stored digests and keys treat text with the mark as no JSON, so it is only taken off where they find nothing. */
    public boolean hasByteOrderMark() {
        int length = BYTE_ORDER_BYTES.length;
        return payload instanceof byte[] bytes
                ? bytes.length >= length && Arrays.equals(bytes, 0, length, BYTE_ORDER_BYTES, 0, length)
                : payload instanceof String text && text.startsWith(BYTE_ORDER_MARK);
    }

    public Content withoutByteOrderMark() {
        if (unmarked == null && hasByteOrderMark()) {
            unmarked = new Content(
                    payload instanceof byte[] bytes
                            ? Arrays.copyOfRange(bytes, BYTE_ORDER_BYTES.length, bytes.length)
                            : String.valueOf(payload).substring(1));
        }
        return requireNonNullElse(unmarked, this);
    }

    /** Tells whether this is a Protobuf message without a class of its own. */
    public boolean isDynamicMessage() {
        return BinaryPayloads.isDynamicMessage(payload);
    }

    /**
     * Returns the name of the type that the record itself has chosen, or the empty text.
     *
     * @param declared the only class that the listener takes, which says nothing about the record; or null
     */
    public String typeName(@Nullable Class<?> declared) {
        if (payload == null || (payload.getClass() == declared && !isDynamicMessage())) {
            return "";
        }
        String name = BinaryPayloads.typeName(payload);
        return isText(payload) || name.startsWith("java.") ? "" : name;
    }

    /** Returns a top-level field of the payload's JSON form, or null. */
    public @Nullable Object field(String name) {
        return fields().get(name);
    }

    public boolean hasExactly(String... names) {
        return fields().keySet().equals(Set.of(names));
    }

    private Map<?, ?> fields() {
        if (payload == null || BinaryPayloads.isBinary(payload.getClass())) {
            return Map.of();
        }
        try {
            return tree(payload).root() instanceof Map<?, ?> fields ? fields : Map.of();
        } catch (IllegalArgumentException hasNoJsonForm) {
            return Map.of();
        }
    }

    /** Returns the payload's own bytes or, for a bean, its JSON. */
    public byte @Nullable [] bytes() {
        if (payload == null || payload instanceof String) {
            return payload == null ? null : Hasher.exactBytes((String) payload);
        }
        byte[] binary = BinaryPayloads.bytes(payload);
        return binary != null ? binary : tree(payload).source();
    }

    public @Nullable Object root() {
        return payload != null && isText(payload)
                ? requireNonNullElse(tree(payload).root(), payload)
                : payload;
    }

    /** Returns the object or array that a fingerprint covers field by field, or null. */
    public @Nullable Object wholeJson() {
        return payload != null && isText(payload) && tree(payload).isWhole()
                ? tree(payload).root()
                : null;
    }

    public Hasher write(Ignored ignored, Hasher out) {
        if (payload == null) {
            return out.tag('-');
        }
        if (!BinaryPayloads.isBinary(payload.getClass()) && tree(payload).isWhole()) {
            return tree(payload).write(ignored, out);
        }
        return out.tag('b').bytes(requireNonNull(bytes()));
    }

    private JsonTree tree(Object value) {
        if (tree == null) {
            tree = isText(value) ? JsonTree.ofText(value) : JsonTree.ofBean(value);
        }
        return tree;
    }

    private static boolean isText(Object value) {
        return value instanceof String || value instanceof byte[];
    }
}
