package io.github.kafkadedup.core.internal.store;

import com.fasterxml.jackson.annotation.JsonAutoDetect;
import java.lang.reflect.Type;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.json.JsonMapper;

/** Stored results and headers as JSON. */
public final class Json {
    private static final JsonMapper MAPPER = JsonMapper.builder()
            .changeDefaultVisibility(visibility -> visibility.withFieldVisibility(JsonAutoDetect.Visibility.ANY))
            .build();

    private Json() {}

    public static byte @Nullable [] write(@Nullable Object value) {
        return value == null ? null : MAPPER.writeValueAsBytes(value);
    }

    public static @Nullable Object read(byte @Nullable [] json, @Nullable Type type) {
        return json == null || type == null ? null : MAPPER.readValue(json, MAPPER.constructType(type));
    }
}
