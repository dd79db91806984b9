package io.github.kafkadedup.core.spi.compare;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.spi.content.BinaryPayloads;
import io.github.kafkadedup.core.spi.content.Content;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.Hasher;
import io.github.kafkadedup.core.spi.content.Ignored;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashSet;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ResolvableType;
import org.springframework.util.ReflectionUtils;

/** One way of making fingerprints: a payload type, the fields left out, and what else is covered. */
public final class Fingerprinter {
    private final @Nullable Ignored ignored;
    private final Ignored ignoredInText;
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
        boolean beans = payloadTypes.stream().anyMatch(type -> !type.getName().startsWith("java.") && !type.isArray());
        this.ignoredInText = ignored == null ? Ignored.NOTHING : beans ? Ignored.inAnySpelling(ignore) : ignored;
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
        collectFields(ResolvableType.forClass(type), new HashSet<>(), fields);
        return type.getName() + fields;
    }

    private static void collectFields(ResolvableType type, Set<Type> seen, Set<String> fields) {
        Class<?> raw = type.toClass();
        if (!seen.add(type.getType())) {
            return;
        }
        Stream.of(raw.isArray() ? new ResolvableType[] {type.getComponentType()} : type.getGenerics())
                .forEach(element -> collectFields(element, seen, fields));
        // The JDK's private fields change between its releases, and are no part of any JSON.
        if (!raw.getName().startsWith("java.") && !raw.isEnum() && !BinaryPayloads.isBinary(raw)) {
            ReflectionUtils.doWithFields(
                    raw,
                    field -> {
                        fields.add(raw.getName() + "." + field.getName());
                        collectFields(ResolvableType.forField(field), seen, fields);
                    },
                    field -> !Modifier.isStatic(field.getModifiers())
                            && !field.isSynthetic()
                            && !field.getDeclaringClass().getName().startsWith("java."));
        }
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

    /** Compares two values as their producer sent them: JSON as a fingerprint would, and all else as bytes. */
    public boolean areAlike(byte @Nullable [] one, byte @Nullable [] other) {
        return Arrays.equals(one, other) || Arrays.equals(digestAsSent(one), digestAsSent(other));
    }

    /** Adds what keeps two values from being {@linkplain #areAlike alike}. */
    public void compare(byte @Nullable [] one, byte @Nullable [] other, Differences differences) {
        if (!areAlike(one, other)) {
            differences.compareValues(one, other, ignoredInText);
        }
    }

    private byte[] digestAsSent(byte @Nullable [] value) {
        return new Content(value)
                .withoutByteOrderMark()
                .write(ignoredInText, new Hasher())
                .digest();
    }
}
