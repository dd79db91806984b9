package io.github.kafkadedup.core.spi.compare;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.core.key.Difference;
import io.github.kafkadedup.core.spi.content.Content;
import io.github.kafkadedup.core.spi.content.Ignored;
import io.github.kafkadedup.core.spi.content.JsonTree;
import io.github.kafkadedup.core.spi.content.KeyParts;
import io.github.kafkadedup.core.spi.content.Text;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Collects the differences of two records, a few of each name and a bounded number of names. */
public final class Differences {
    private static final int MOST_NAMES = 50;
    private static final int MOST_OF_A_NAME = 3;
    private static final int SHOWN_BYTES = 400;
    private static final Pattern FITS_IGNORE = Pattern.compile("[^.,*()\"\\\\\\s\\p{C}][^.,*()\"\\\\\\p{C}]{0,99}");

    private final List<Difference> found = new ArrayList<>();
    private final Map<String, Integer> names = new HashMap<>();
    private final boolean curable;

    /** Takes whether a longer {@code ignore} would be accepted, and leave the keys as they are. */
    public Differences(boolean curable) {
        this.curable = curable;
    }

    /** Adds something that is compared as bytes, if it differs. The name is what {@code ignore} would call it. */
    public void compare(String field, byte @Nullable [] first, byte @Nullable [] second, @Nullable String name) {
        if (!Arrays.equals(first, second)) {
            add(field, text(first), text(second), name == null ? null : below("", name));
        }
    }

    private static @Nullable String text(byte @Nullable [] bytes) {
        String text = bytes == null ? null : Text.decode(bytes);
        return bytes == null || text != null
                ? text
                : Text.of(Arrays.copyOf(bytes, Math.min(bytes.length, SHOWN_BYTES)));
    }

    /** Adds the fields of two values that are known to differ, or the values themselves unless both are JSON objects. */
    void compareValues(byte @Nullable [] first, byte @Nullable [] second, Ignored ignored) {
        int before = found.size();
        Object one = new Content(first).withoutByteOrderMark().wholeJson();
        Object other = new Content(second).withoutByteOrderMark().wholeJson();
        if (one != null && other != null) {
            walk("", "", one, other, ignored);
        }
        if (found.size() == before) {
            compare("value", first, second, null);
        }
    }

    private void walk(
            String field, @Nullable String path, @Nullable Object one, @Nullable Object other, Ignored ignored) {
        if (one instanceof Map<?, ?> first && other instanceof Map<?, ?> second) {
            Set<Object> fields = new TreeSet<>(first.keySet());
            fields.addAll(second.keySet());
            for (Object each : fields) {
                String name = each.toString();
                if (!ignored.field(name).isWhole()) {
                    walk(
                            field.isEmpty() ? name : field + "." + name,
                            below(path, name),
                            first.get(name),
                            second.get(name),
                            ignored.field(name));
                }
            }
        } else if (one instanceof List<?> first && other instanceof List<?> second && first.size() == second.size()) {
            for (int i = 0; i < first.size(); i++) {
                walk(field + "[" + i + "]", path, first.get(i), second.get(i), ignored);
            }
        } else if (!Objects.equals(json(one), json(other))) {
            add(
                    field.isEmpty() ? "value" : field,
                    json(one),
                    json(other),
                    path == null || path.isEmpty() ? null : path);
        }
    }

    private static @Nullable String below(@Nullable String path, String name) {
        return path == null || !FITS_IGNORE.matcher(name).matches() ? null : path.isEmpty() ? name : path + "." + name;
    }

    private static @Nullable String json(@Nullable Object value) {
        return value == null
                ? null
                : value instanceof Number number
                        ? KeyParts.numberText(number)
                        : new String(JsonTree.json(value), UTF_8);
    }

    private void add(String field, @Nullable String first, @Nullable String second, @Nullable String ignore) {
        Difference difference = new Difference(field, first, second, curable ? ignore : null);
        if (names.size() >= MOST_NAMES && !names.containsKey(difference.name())) {
            difference = new Difference("more fields", null, null, null);
        }
        if (names.merge(difference.name(), 1, Integer::sum)
                <= (difference.first() == null && difference.second() == null ? 1 : MOST_OF_A_NAME)) {
            found.add(difference);
        }
    }

    public List<Difference> list() {
        return List.copyOf(found);
    }

    /** Tells whether the bytes are one JSON object or array. */
    public static boolean isJson(byte @Nullable [] value) {
        return new Content(value).withoutByteOrderMark().wholeJson() != null;
    }
}
