package io.github.kafkadedup.core.internal.json;

import com.fasterxml.jackson.annotation.JsonAutoDetect;
import java.lang.reflect.Type;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.AnnotationIntrospector;
import tools.jackson.databind.introspect.JacksonAnnotationIntrospector;
import tools.jackson.databind.json.JsonMapper;

/** What the library stores as JSON, whatever the application's own settings for Jackson are. */
public final class Json {
    private static final JsonMapper MAPPER = builder().build();

    private Json() {}

    public static JsonMapper.Builder builder() {
        return JsonMapper.builder()
                .changeDefaultVisibility(visibility -> visibility.withFieldVisibility(JsonAutoDetect.Visibility.ANY))
                .annotationIntrospector(
                        AnnotationIntrospector.pair(new JacksonAnnotationIntrospector(), new KotlinConstructors()));
    }

    public static byte @Nullable [] write(@Nullable Object value) {
        return value == null ? null : MAPPER.writeValueAsBytes(value);
    }

    public static @Nullable Object read(byte @Nullable [] json, @Nullable Type type) {
        return json == null || type == null ? null : MAPPER.readValue(json, MAPPER.constructType(type));
    }
}
