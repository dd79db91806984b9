package io.github.kafkadedup.core.internal.results;

import com.fasterxml.jackson.annotation.JsonTypeInfo;
import io.github.kafkadedup.core.internal.json.Json;
import java.lang.reflect.Type;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.DatabindContext;
import tools.jackson.databind.DefaultTyping;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.ObjectMapper;
import tools.jackson.databind.ObjectReader;
import tools.jackson.databind.cfg.DateTimeFeature;
import tools.jackson.databind.exc.UnrecognizedPropertyException;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.jsontype.PolymorphicTypeValidator;
import tools.jackson.databind.jsontype.impl.DefaultTypeResolverBuilder;

/** Results through a mapper of Jackson 3, with the offset and the zone of their times. */
record JacksonFormat(ObjectMapper mapper) implements Format {
    /** The library's own mapper, which writes no class names. */
    static JacksonFormat plain() {
        return new JacksonFormat(own().build());
    }

    /** The same with the class of each value whose place could also hold another. */
    static JacksonFormat typed() {
        return new JacksonFormat(own().setDefaultTyping(new OpenTypes()).build());
    }

    private static JsonMapper.Builder own() {
        // A HashSet would give its elements in another order.
        return Json.builder().addModule(ValueTypes.module().addAbstractTypeMapping(Set.class, LinkedHashSet.class));
    }

    @Override
    public byte[] write(Object value, Type type) {
        // A collection's elements get their class names only if their declared type is known.
        boolean namesClasses = mapper.serializationConfig().getDefaultTyper(null) instanceof OpenTypes;
        return (namesClasses ? mapper.writerFor(mapper.constructType(type)) : mapper.writer())
                .with(DateTimeFeature.WRITE_DATES_WITH_ZONE_ID)
                .without(DateTimeFeature.WRITE_DATES_WITH_CONTEXT_TIME_ZONE)
                .writeValueAsBytes(value);
    }

    @Override
    public @Nullable Object read(byte[] json, Type type, boolean whole) {
        ObjectReader reader = mapper.readerFor(mapper.constructType(type))
                .without(DateTimeFeature.ADJUST_DATES_TO_CONTEXT_TIME_ZONE)
                .without(DateTimeFeature.NORMALIZE_DESERIALIZED_ZONE_ID)
                .without(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);
        try {
            return (whole ? reader.with(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES) : reader).readValue(json);
        } catch (UnrecognizedPropertyException unknown) {
            // A getter that derives its value is written but never read.
            Object value = reader.readValue(json);
            if (!hasFieldsOf(mapper.readTree(json), mapper.readTree(write(value, type)))) {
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

    private static final class OpenTypes extends DefaultTypeResolverBuilder {
        OpenTypes() {
            super(new OnlySubtypes(), DefaultTyping.NON_FINAL, JsonTypeInfo.As.WRAPPER_ARRAY);
        }

        @Override
        public boolean useForType(JavaType type) {
            return super.useForType(type)
                    && !type.isContainerType()
                    && !type.isReferenceType()
                    && !type.isEnumType()
                    && !ValueTypes.covers(type.getRawClass());
        }
    }

    /** Jackson would run a class's static code before it looks at its place in the hierarchy. */
    private static final class OnlySubtypes extends PolymorphicTypeValidator.Base {
        @Override
        public Validity validateSubClassName(DatabindContext context, JavaType declared, String name) {
            Results.subtype(name.split("<", 2)[0], declared.getRawClass());
            return Validity.ALLOWED;
        }

        @Override
        public Validity validateSubType(DatabindContext context, JavaType declared, JavaType stored) {
            return stored.isTypeOrSubTypeOf(declared.getRawClass()) ? Validity.ALLOWED : Validity.DENIED;
        }
    }
}
