package io.github.kafkadedup.core.internal.json;

import com.fasterxml.jackson.annotation.JsonAutoDetect;
import java.lang.reflect.Type;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.AnnotationIntrospector;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.exc.UnrecognizedPropertyException;
import tools.jackson.databind.introspect.JacksonAnnotationIntrospector;
import tools.jackson.databind.json.JsonMapper;

/** Stored results and headers as JSON. */
public final class Json {
    private static final JsonMapper MAPPER = JsonMapper.builder()
            .changeDefaultVisibility(visibility -> visibility.withFieldVisibility(JsonAutoDetect.Visibility.ANY))
            .annotationIntrospector(
                    AnnotationIntrospector.pair(new JacksonAnnotationIntrospector(), new KotlinConstructors()))
            .build();

    private Json() {}

    public static byte @Nullable [] write(@Nullable Object value) {
        return value == null ? null : MAPPER.writeValueAsBytes(value);
    }

    public static @Nullable Object read(byte @Nullable [] json, @Nullable Type type) {
        return json == null || type == null ? null : MAPPER.readValue(json, MAPPER.constructType(type));
    }

    /** As {@link #read}, but throws for a field that the type has no place for, as after a renaming. */
    public static @Nullable Object readWhole(byte @Nullable [] json, @Nullable Type type) {
        if (json == null || type == null) {
            return null;
        }
        try {
            return MAPPER.readerFor(MAPPER.constructType(type))
                    .with(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
                    .readValue(json);
        } catch (UnrecognizedPropertyException unknown) {
            // A getter that derives its value is written but never read.
            Object value = read(json, type);
            if (!hasFieldsOf(MAPPER.readTree(json), MAPPER.valueToTree(value))) {
                throw unknown;
            }
            return value;
        }
    }

    private static boolean hasFieldsOf(JsonNode stored, JsonNode again) {
        if (stored.isArray()) {
            return IntStream.range(0, stored.size()).allMatch(i -> hasFieldsOf(stored.get(i), again.path(i)));
        }
        return stored.isNull()
                || (!again.isMissingNode()
                        && stored.properties().stream()
                                .allMatch(field -> hasFieldsOf(field.getValue(), again.path(field.getKey()))));
    }
}
