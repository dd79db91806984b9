package io.github.kafkadedup.core.key;

import io.github.kafkadedup.core.spi.content.Hasher;
import io.github.kafkadedup.core.spi.content.KeyParts;
import io.github.kafkadedup.core.spi.content.Text;
import java.util.List;
import java.util.StringJoiner;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * What makes two deliveries the same operation.
 *
 * @param hash the identity, made from the scope, the source and the exact bytes of each part
 * @param label a short form for people, which decides nothing
 */
public record Key(UUID hash, String label, KeySource source) {
    private static final int LABEL_LENGTH = 200;

    /** Derives a key. Equal parts give the same key in every release, whichever Java types hold them. */
    public static Key of(String scope, KeySource source, List<?> parts) {
        Hasher hasher = new Hasher().text(scope).text(source.tag());
        for (Object part : parts) {
            hasher.bytes(KeyParts.bytes(part));
        }
        return new Key(hasher.uuid(), label(parts), source);
    }

    /** Returns the readable form of a key or message id with these parts. */
    public static String label(List<?> parts) {
        if (parts.size() == 1 && parts.get(0) instanceof String only) {
            return Text.line(only, LABEL_LENGTH);
        }
        StringJoiner label = new StringJoiner(" | ");
        for (Object part : parts) {
            label.add(part instanceof String text ? text : Text.of(KeyParts.bytes(part)));
        }
        return Text.line(label.toString(), LABEL_LENGTH);
    }

    /** Derives the key of a record that has no id, from {@code topic/partition/offset/timestamp}. */
    public static Key ofPosition(String scope, String position) {
        return of(scope, KeySource.POSITION, List.of(position));
    }

    /** Returns the stand-in for a record whose key is missing or cannot be read. */
    public static Key none(String scope, String position, String why) {
        return new Key(ofPosition(scope, position).hash(), Text.line(why, LABEL_LENGTH), KeySource.NONE);
    }

    /** Tells whether a value cannot be part of a business key: it is null, empty or blank. */
    public static boolean isMissing(@Nullable Object part) {
        return part == null || Text.of(KeyParts.bytes(part)).isBlank();
    }
}
