package io.github.kafkadedup.core.key;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A payload as expressions and fingerprints see it. JSON is read at most once, and only if somebody asks. */
public final class Content {
    private final @Nullable Object payload;
    private @Nullable JsonTree tree;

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
    static boolean isJsonNode(Class<?> type) {
        return type.getName().contains(".jackson.databind.") && Iterable.class.isAssignableFrom(type);
    }

    public boolean isAbsent() {
        return payload == null;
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

    @Nullable
    Object root() {
        return payload != null && isText(payload)
                ? requireNonNullElse(tree(payload).root(), payload)
                : payload;
    }

    Hasher write(Ignored ignored, Hasher out) {
        if (payload == null) {
            return out.mark('-');
        }
        if (!BinaryPayloads.isBinary(payload.getClass()) && tree(payload).isWhole()) {
            return CanonicalForm.write(tree(payload).root(), ignored, out);
        }
        return out.mark('b').bytes(requireNonNull(bytes()));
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
