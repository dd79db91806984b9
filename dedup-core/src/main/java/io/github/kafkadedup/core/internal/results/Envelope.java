package io.github.kafkadedup.core.internal.results;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.internal.json.Json;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.util.RawValue;

/**
 * A stored result. It is the value's own JSON where that is all that a reader needs. Otherwise it is an object with these
 * fields, which a person may write too. This is a stored format.
 *
 * @param format null for the library's plain JSON
 * @param className null for the declared type
 * @param flaw why it does not read back as it was
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record Envelope(
        @Nullable String format,
        @Nullable String className,
        @Nullable String flaw,
        byte @Nullable [] value) {
    private static final String FORMAT = "dedup-format";
    private static final String CLASS = "dedup-class";
    private static final String FLAW = "dedup-flaw";
    private static final String VALUE = "dedup-value";
    private static final Set<String> NAMES = Set.of(FORMAT, CLASS, FLAW, VALUE);

    byte[] bytes() {
        Map<String, @Nullable Object> fields = new LinkedHashMap<>();
        fields.put(FORMAT, format);
        fields.put(CLASS, className);
        fields.put(FLAW, flaw);
        fields.values().removeIf(Objects::isNull);
        if (fields.isEmpty()) {
            return requireNonNull(value);
        }
        if (value != null) {
            fields.put(VALUE, new RawValue(new String(value, UTF_8)));
        }
        return requireNonNull(Json.write(fields));
    }

    /** The value is cut out as it stands, since a tree would change the scale of its numbers. */
    static Envelope of(byte[] stored) {
        try (JsonParser in = JsonMapper.shared().createParser(stored)) {
            if (in.nextToken() != JsonToken.START_OBJECT || !NAMES.contains(String.valueOf(in.nextName()))) {
                return new Envelope(null, null, null, stored);
            }
            Map<String, String> texts = new HashMap<>();
            byte[] value = null;
            for (String name = in.currentName(); name != null; name = in.nextName()) {
                in.nextToken();
                int from = (int) in.currentTokenLocation().getByteOffset();
                texts.put(name, in.getString());
                in.skipChildren();
                if (name.equals(VALUE)) {
                    value = Arrays.copyOfRange(
                            stored, from, (int) in.currentLocation().getByteOffset());
                }
            }
            return new Envelope(texts.get(FORMAT), texts.get(CLASS), texts.get(FLAW), value);
        }
    }
}
