package io.github.kafkadedup.core.internal.results;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationFeature;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Type;
import org.jspecify.annotations.Nullable;

/** Results through an application's mapper of Jackson 2, as Spring Boot 3 has it. */
record Jackson2Format(ObjectMapper mapper) implements Format {
    static @Nullable Format of(Object mapper) {
        return mapper instanceof ObjectMapper own ? new Jackson2Format(own) : null;
    }

    @Override
    public byte[] write(Object value, Type type) {
        try {
            return mapper.writer()
                    .with(SerializationFeature.WRITE_DATES_WITH_ZONE_ID)
                    .without(
                            SerializationFeature.WRITE_DATES_WITH_CONTEXT_TIME_ZONE,
                            SerializationFeature.WRITE_DATES_AS_TIMESTAMPS)
                    .writeValueAsBytes(value);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public @Nullable Object read(byte[] json, Type type, boolean whole) {
        try {
            var reader = mapper.readerFor(mapper.constructType(type))
                    .without(DeserializationFeature.ADJUST_DATES_TO_CONTEXT_TIME_ZONE);
            return (whole ? reader.with(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES) : reader).readValue(json);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
