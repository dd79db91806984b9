package io.github.kafkadedup.core.key;

import static java.util.Objects.requireNonNullElse;

import java.lang.reflect.Modifier;
import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ReflectionUtils;

/** One way of making fingerprints: a payload type, the fields left out, and what else is covered. */
public final class Fingerprinter {
    private final @Nullable Ignored ignored;
    private final int method;

    /**
     * Fixes a way.
     *
     * @param ignore dotted paths to leave out, or {@code "*"} to compare nothing
     * @param payloadTypes the declared types, since a class that gains a field gives other digests
     * @param variant names whatever else changes the digest
     */
    public Fingerprinter(Collection<String> ignore, Collection<? extends Class<?>> payloadTypes, String variant) {
        this.ignored = ignore.contains("*") ? null : Ignored.of(ignore);
        Hasher way = new Hasher().text(variant).text(new TreeSet<>(ignore).toString());
        for (Class<?> type : payloadTypes) {
            if (ignored != null && !ignore.isEmpty() && BinaryPayloads.isBinary(type)) {
                throw new IllegalArgumentException(type.getSimpleName() + " is compared by its bytes, so ignore cannot"
                        + " leave out " + ignore + ". Remove the list, or use ignore = \"*\"");
            }
        }
        payloadTypes.stream().map(Fingerprinter::shape).sorted().forEach(way::text);
        this.method = ByteBuffer.wrap(way.digest()).getInt() | 1;
    }

    private static String shape(Class<?> type) {
        Set<String> fields = new TreeSet<>();
        // The JDK's private fields change between its releases, and are no part of any JSON.
        if (!type.getName().startsWith("java.")) {
            ReflectionUtils.doWithFields(
                    type,
                    field -> fields.add(field.getName()),
                    field -> !Modifier.isStatic(field.getModifiers()) && !field.isSynthetic());
        }
        return type.getName() + fields;
    }

    /** Returns the whole digest of the content and its context, which is strong enough to serve as a key. */
    public byte[] digest(Content content, Hasher context) {
        return content.write(requireNonNullElse(ignored, Ignored.NOTHING), context)
                .digest();
    }

    public Fingerprint fingerprint(Content content, Hasher context) {
        return ignored == null
                ? Fingerprint.NONE
                : new Fingerprint(ByteBuffer.wrap(digest(content, context)).getLong(), method);
    }
}
