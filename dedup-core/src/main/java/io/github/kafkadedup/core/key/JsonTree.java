package io.github.kafkadedup.core.key;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.annotation.JsonAutoDetect;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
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
 * JSON as sorted maps, lists, strings, exact numbers and booleans. What is too deep, too long or too large to be
 * read cheaply is passed over, so that the rest can still give a key; such a tree is not {@link #isWhole whole}.
 */
final class JsonTree {
    private static final int DEEPEST = 100;
    private static final int LONGEST_NUMBER = 200;
    private static final int MOST_VALUES = 500_000;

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

    private @Nullable Object root;
    private byte @Nullable [] source;
    private boolean whole = true;
    private int values;

    private JsonTree() {}

    /** Reads a {@code String} or {@code byte[]}. Unless that is one JSON object or array, the tree has no root. */
    static JsonTree ofText(Object text) {
        JsonTree tree = new JsonTree();
        try (JsonParser parser = text instanceof byte[] bytes
                ? MAPPER.tokenStreamFactory().createParser(ObjectReadContext.empty(), bytes)
                : MAPPER.tokenStreamFactory().createParser(ObjectReadContext.empty(), (String) text)) {
            JsonToken first = parser.nextToken();
            Object root = first != null && first.isStructStart() ? tree.read(parser, 0) : null;
            tree.root = root != null && parser.nextToken() == null ? root : null;
        } catch (JacksonException notJson) {
            tree.root = null;
        }
        tree.whole &= tree.root != null;
        return tree;
    }

    static JsonTree ofBean(Object bean) {
        JsonTree tree = new JsonTree();
        tree.source = json(bean);
        try (JsonParser parser = MAPPER.tokenStreamFactory().createParser(ObjectReadContext.empty(), tree.source)) {
            parser.nextToken();
            tree.root = tree.read(parser, 0);
        } catch (JacksonException pastALimit) {
            tree.whole = false;
        }
        return tree;
    }

    static byte[] json(Object bean) {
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
        return root;
    }

    boolean isWhole() {
        return whole;
    }

    /** Returns the JSON that a bean was written as. */
    byte[] source() {
        return requireNonNull(source);
    }

    private @Nullable Object read(JsonParser parser, int depth) {
        JsonToken token = parser.currentToken();
        values++;
        if (token.isStructStart() && (depth >= DEEPEST || (values > MOST_VALUES && token == JsonToken.START_ARRAY))) {
            parser.skipChildren();
            return passedOver(null);
        }
        return switch (token) {
            case START_OBJECT -> readObject(parser, depth);
            case START_ARRAY -> readArray(parser, depth);
            case VALUE_NUMBER_INT, VALUE_NUMBER_FLOAT -> readNumber(parser);
            case VALUE_TRUE, VALUE_FALSE -> token == JsonToken.VALUE_TRUE;
            case VALUE_NULL -> null;
            default -> parser.getString();
        };
    }

    private Object readObject(JsonParser parser, int depth) {
        Map<String, @Nullable Object> fields = new TreeMap<>();
        for (String name = parser.nextName(); name != null; name = parser.nextName()) {
            parser.nextToken();
            int before = fields.size();
            fields.put(name, read(parser, depth + 1));
            // Of a repeated name the last counts, as in a bean; the others still belong to the content.
            whole &= fields.size() > before;
        }
        return fields;
    }

    private @Nullable Object readArray(JsonParser parser, int depth) {
        List<@Nullable Object> elements = new ArrayList<>();
        while (parser.nextToken() != JsonToken.END_ARRAY) {
            if (values > MOST_VALUES) {
                parser.skipChildren();
                whole = false;
            } else {
                elements.add(read(parser, depth + 1));
            }
        }
        return values > MOST_VALUES ? passedOver(null) : elements;
    }

    private @Nullable Object readNumber(JsonParser parser) {
        if (parser.getStringLength() > LONGEST_NUMBER) {
            return passedOver(parser.getString());
        }
        if (parser.currentToken() == JsonToken.VALUE_NUMBER_INT) {
            return parser.getNumberValue();
        }
        try {
            return new BigDecimal(parser.getString()).stripTrailingZeros();
        } catch (NumberFormatException | ArithmeticException exponentTooLarge) {
            return passedOver(parser.getString());
        }
    }

    private @Nullable Object passedOver(@Nullable String text) {
        whole = false;
        return text;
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
