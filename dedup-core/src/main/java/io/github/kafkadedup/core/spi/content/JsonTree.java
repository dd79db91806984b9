package io.github.kafkadedup.core.spi.content;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.annotation.JsonAutoDetect;
import java.math.BigDecimal;
import java.util.Set;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.StreamWriteConstraints;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.databind.SerializationContext;
import tools.jackson.databind.ValueSerializer;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.module.SimpleModule;

/**
 * Reads JSON onto a {@link JsonTape}. What is too deep, too long or too large to be read cheaply is passed over, so
 * that the rest can still give a key; such a tree is not {@link #isWhole whole}.
 */
public final class JsonTree {
    private static final int DEEPEST = 100;
    private static final int LONGEST_NUMBER = 200;
    private static final int MOST_VALUES = 500_000;
    private static final int SHORT_TEXT = 200;

    private static final JsonMapper MAPPER = JsonMapper.builder(JsonFactory.builder()
                    .disable(JsonFactory.Feature.CHARSET_DETECTION)
                    .streamReadConstraints(StreamReadConstraints.builder()
                            .maxNestingDepth(1_000_000)
                            .maxNumberLength(Integer.MAX_VALUE)
                            // The parser keeps names in a shared table.
                            .maxNameLength(2000)
                            .build())
                    .streamWriteConstraints(StreamWriteConstraints.builder()
                            .maxNestingDepth(1100)
                            .build())
                    .build())
            .changeDefaultVisibility(visibility -> visibility.withFieldVisibility(JsonAutoDetect.Visibility.ANY))
            .addModule(new SimpleModule().addSerializer(Set.class, new SortedSetSerializer()))
            .build();

    private static final int LARGE = 1 << 20;
    // The parser needs about six times a long string's size for a moment. Large texts share an eighth of the heap.
    private static final int LARGE_AT_ONCE =
            (int) Math.min(1 << 20, Math.max(1, Runtime.getRuntime().maxMemory() / 8 / 6 / LARGE));
    private static final Semaphore MEMORY = new Semaphore(LARGE_AT_ONCE, true);

    private final JsonTape tape;
    private byte @Nullable [] source;
    private boolean whole = true;
    private int values;

    private JsonTree(Object text, boolean fromBean) {
        int length = text instanceof byte[] bytes ? bytes.length : ((String) text).length();
        int share = Math.min(LARGE_AT_ONCE, length / LARGE);
        if (share > 0) {
            MEMORY.acquireUninterruptibly(share);
        }
        try {
            JsonTape read = read(text, length, fromBean);
            whole &= read != null;
            tape = read != null ? read : new JsonTape(0);
            if (read == null) {
                tape.add(JsonTape.NULL);
            }
        } finally {
            if (share > 0) {
                MEMORY.release(share);
            }
        }
    }

    private @Nullable JsonTape read(Object text, int length, boolean mayBeScalar) {
        try (JsonParser parser = text instanceof byte[] bytes
                ? MAPPER.tokenStreamFactory().createParser(ObjectReadContext.empty(), bytes)
                : MAPPER.tokenStreamFactory().createParser(ObjectReadContext.empty(), (String) text)) {
            JsonToken first = parser.nextToken();
            if (first == null || !(mayBeScalar || first.isStructStart())) {
                return null;
            }
            JsonTape read = new JsonTape(length);
            read(parser, read, 0);
            return parser.nextToken() == null ? read : null;
        } catch (JacksonException notJsonOrPastALimit) {
            return null;
        }
    }

    /** Reads a {@code String} or {@code byte[]}. Unless that is one JSON object or array, the tree has no root. */
    static JsonTree ofText(Object text) {
        return new JsonTree(text, false);
    }

    static JsonTree ofBean(Object bean) {
        byte[] json = json(bean);
        JsonTree tree = new JsonTree(json, true);
        tree.source = json;
        return tree;
    }

    public static byte[] json(Object bean) {
        try {
            return MAPPER.writeValueAsBytes(bean);
        } catch (JacksonException e) {
            throw new IllegalArgumentException(
                    bean.getClass().getName() + " cannot be written as JSON, so it has no fingerprint."
                            + " Mark the offending field @JsonIgnore, or use ignore = \"*\"",
                    e);
        }
    }

    @Nullable
    Object root() {
        return tape.value(0);
    }

    boolean hasParts() {
        return tape.kind(0) == JsonTape.OBJECT || tape.kind(0) == JsonTape.ARRAY;
    }

    Hasher write(Ignored ignored, Hasher out) {
        return CanonicalForm.write(tape, 0, ignored, out);
    }

    boolean isWhole() {
        return whole;
    }

    /** Returns the JSON that a bean was written as. */
    byte[] source() {
        return requireNonNull(source);
    }

    private void read(JsonParser parser, JsonTape out, int depth) {
        JsonToken token = parser.currentToken();
        values++;
        if (token.isStructStart() && (depth >= DEEPEST || (values > MOST_VALUES && token == JsonToken.START_ARRAY))) {
            parser.skipChildren();
            whole = false;
            out.add(JsonTape.NULL);
            return;
        }
        switch (token) {
            case START_OBJECT -> readObject(parser, out, depth);
            case START_ARRAY -> readArray(parser, out, depth);
            case VALUE_NUMBER_INT, VALUE_NUMBER_FLOAT -> readNumber(parser, out);
            case VALUE_TRUE -> out.add(JsonTape.TRUE);
            case VALUE_FALSE -> out.add(JsonTape.FALSE);
            case VALUE_NULL -> out.add(JsonTape.NULL);
            default -> readText(parser, out);
        }
    }

    /** A long text is not asked for as one array, which would take twice its size once more. */
    private static void readText(JsonParser parser, JsonTape out) {
        int length = parser.getStringLength();
        if (length < SHORT_TEXT) {
            out.add(JsonTape.TEXT, parser.getStringCharacters(), parser.getStringOffset(), length);
        } else {
            out.add(JsonTape.TEXT, parser.getString());
        }
    }

    private void readObject(JsonParser parser, JsonTape out, int depth) {
        int object = out.open(JsonTape.OBJECT);
        int names = 0;
        for (String name = parser.nextName(); name != null; name = parser.nextName(), names++) {
            out.addName(name);
            parser.nextToken();
            read(parser, out, depth + 1);
        }
        // The earlier values of a repeated name still belong to the content.
        whole &= out.closeObject(object, names);
    }

    private void readArray(JsonParser parser, JsonTape out, int depth) {
        int array = out.open(JsonTape.ARRAY);
        while (parser.nextToken() != JsonToken.END_ARRAY) {
            if (values > MOST_VALUES) {
                parser.skipChildren();
            } else {
                read(parser, out, depth + 1);
            }
        }
        out.closeArray(array);
        if (values > MOST_VALUES) {
            whole = false;
            out.truncate(array);
            out.add(JsonTape.NULL);
        }
    }

    private void readNumber(JsonParser parser, JsonTape out) {
        try {
            if (parser.getStringLength() <= LONGEST_NUMBER) {
                byte kind = parser.currentToken() == JsonToken.VALUE_NUMBER_INT ? JsonTape.INTEGER : JsonTape.DECIMAL;
                char[] text = parser.getStringCharacters();
                int from = parser.getStringOffset();
                int length = plainLength(text, from, parser.getStringLength());
                if (length > 0) {
                    out.add(kind, text, from, length);
                } else {
                    // Read back at once, since an exponent at the edge of its range can be written but not read.
                    String decimal = new BigDecimal(parser.getString())
                            .stripTrailingZeros()
                            .toString();
                    out.add(kind, KeyParts.numberText(new BigDecimal(decimal)));
                }
                return;
            }
        } catch (NumberFormatException | ArithmeticException exponentTooLarge) {
            // It is passed over, as one that is too long.
        }
        whole = false;
        out.add(JsonTape.TEXT, parser.getString());
    }

    /** Returns a number's length without the zeros that end its fraction, or 0 if it has an exponent or is minus zero. */
    private static int plainLength(char[] text, int from, int length) {
        boolean fraction = false;
        for (int i = from; i < from + length; i++) {
            if (text[i] == 'e' || text[i] == 'E') {
                return 0;
            }
            fraction |= text[i] == '.';
        }
        int end = from + length;
        while (fraction && text[end - 1] == '0') {
            end--;
        }
        end -= text[end - 1] == '.' ? 1 : 0;
        return (end - from == 2 && text[from] == '-' && text[from + 1] == '0') ? 0 : end - from;
    }

    /** The order of a hash set can differ from one JVM to the next. */
    @SuppressWarnings("rawtypes")
    private static final class SortedSetSerializer extends ValueSerializer<Set> {
        @Override
        public void serialize(Set set, JsonGenerator out, SerializationContext context) {
            out.writeStartArray();
            ((Set<?>) set).stream().map(MAPPER::writeValueAsString).sorted().forEach(out::writeRawValue);
            out.writeEndArray();
        }
    }
}
