package io.github.kafkadedup.core.internal.results;

import static java.util.Objects.requireNonNull;

import com.google.protobuf.MessageLite;
import io.github.kafkadedup.core.spi.content.BinaryPayloads;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.IndexedRecord;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.specific.SpecificData;
import org.apache.avro.specific.SpecificDatumReader;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpEntity;
import org.springframework.http.ResponseEntity;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.databind.BeanDescription;
import tools.jackson.databind.DeserializationConfig;
import tools.jackson.databind.DeserializationContext;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.SerializationContext;
import tools.jackson.databind.ValueDeserializer;
import tools.jackson.databind.ValueSerializer;
import tools.jackson.databind.jsontype.TypeSerializer;
import tools.jackson.databind.module.SimpleDeserializers;
import tools.jackson.databind.module.SimpleModule;
import tools.jackson.databind.type.TypeFactory;

/** The results of other libraries that Jackson cannot take apart. Each is touched only where the application has it. */
final class ValueTypes {
    private static final List<StandIn<?>> ALL = Stream.of(
                    isPresent("com.google.protobuf.MessageLite") ? new OfProtobuf() : null,
                    isPresent("org.apache.avro.Schema") ? new OfAvro() : null,
                    isPresent("org.springframework.http.HttpEntity") ? new OfHttp() : null)
            .filter(Objects::nonNull)
            .<StandIn<?>>map(each -> each)
            .toList();

    private ValueTypes() {}

    /** What is written in the place of the values of one family of classes. */
    private interface StandIn<S> {
        Class<?> family();

        JavaType type(JavaType declared, TypeFactory types);

        S of(Object value);

        Object back(S stored, Class<?> declared);

        /** Returns all that a run can see of a value. */
        default Object content(Object value) {
            return of(value);
        }
    }

    private static boolean isPresent(String type) {
        return ClassUtils.isPresent(type, ValueTypes.class.getClassLoader());
    }

    private static Optional<StandIn<?>> standIn(Class<?> type) {
        return ALL.stream().filter(each -> each.family().isAssignableFrom(type)).findFirst();
    }

    static boolean covers(Class<?> type) {
        return standIn(type).isPresent();
    }

    static Optional<Object> content(Object value) {
        return standIn(value.getClass()).map(standIn -> standIn.content(value));
    }

    static SimpleModule module() {
        SimpleModule module = new SimpleModule("dedup-results");
        module.setDeserializers(new SimpleDeserializers() {
            @Override
            public @Nullable ValueDeserializer<?> findBeanDeserializer(
                    JavaType type, DeserializationConfig config, BeanDescription.Supplier bean) {
                return standIn(type.getRawClass())
                        .map(standIn -> reader(standIn, type))
                        .orElse(null);
            }
        });
        ALL.forEach(standIn -> module.addSerializer(standIn.family(), new ValueSerializer<Object>() {
            @Override
            public void serialize(Object value, JsonGenerator out, SerializationContext context) {
                context.writeValue(out, standIn.of(value));
            }

            @Override
            public void serializeWithType(
                    Object value, JsonGenerator out, SerializationContext context, TypeSerializer types) {
                var id = types.writeTypePrefix(out, context, types.typeId(value, JsonToken.VALUE_STRING));
                serialize(value, out, context);
                types.writeTypeSuffix(out, context, id);
            }
        }));
        return module;
    }

    private static <S> ValueDeserializer<?> reader(StandIn<S> standIn, JavaType declared) {
        return new ValueDeserializer<>() {
            @Override
            public Object deserialize(JsonParser in, DeserializationContext context) {
                return standIn.back(
                        context.readValue(in, standIn.type(declared, context.getTypeFactory())),
                        declared.getRawClass());
            }
        };
    }

    private static final class OfProtobuf implements StandIn<byte[]> {
        @Override
        public Class<?> family() {
            return MessageLite.class;
        }

        @Override
        public JavaType type(JavaType declared, TypeFactory types) {
            return types.constructType(byte[].class);
        }

        @Override
        public byte[] of(Object value) {
            return requireNonNull(BinaryPayloads.bytes(value));
        }

        @Override
        public Object back(byte[] stored, Class<?> declared) {
            Method empty = ClassUtils.getMethod(declared, "getDefaultInstance");
            try {
                return ((MessageLite) requireNonNull(ReflectionUtils.invokeMethod(empty, null)))
                        .getParserForType()
                        .parseFrom(stored);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    /** With its schema, a class that has evolved still reads it. A string is a {@code String} or Avro's own, as it was. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    record AvroRecord(String schema, boolean javaStrings, byte[] data) {}

    private static final class OfAvro implements StandIn<AvroRecord> {
        @Override
        public Class<?> family() {
            return IndexedRecord.class;
        }

        @Override
        public JavaType type(JavaType declared, TypeFactory types) {
            return types.constructType(AvroRecord.class);
        }

        @Override
        public AvroRecord of(Object value) {
            return new AvroRecord(
                    ((IndexedRecord) value).getSchema().toString(),
                    hasJavaString(value),
                    requireNonNull(BinaryPayloads.bytes(value)));
        }

        private boolean hasJavaString(@Nullable Object value) {
            if (value instanceof IndexedRecord) {
                return content(value).values().stream().anyMatch(this::hasJavaString);
            }
            Collection<?> parts = value instanceof Map<?, ?> map
                    ? List.of(map.keySet(), map.values())
                    : value instanceof Collection<?> list ? list : List.of();
            return value instanceof String || parts.stream().anyMatch(this::hasJavaString);
        }

        @Override
        public Map<String, @Nullable Object> content(Object value) {
            IndexedRecord record = (IndexedRecord) value;
            Map<String, @Nullable Object> fields = new LinkedHashMap<>();
            record.getSchema().getFields().forEach(field -> fields.put(field.name(), record.get(field.pos())));
            return fields;
        }

        @Override
        public Object back(AvroRecord stored, Class<?> declared) {
            Schema written = new Schema.Parser().parse(stored.schema());
            boolean specific = SpecificRecord.class.isAssignableFrom(declared);
            SpecificData model = specific ? modelOf(declared) : null;
            Schema wanted = model != null ? model.getSchema(declared) : written;
            GenericDatumReader<Object> reader = model != null
                    ? new SpecificDatumReader<>(written, wanted, model) {
                        @Override
                        protected Class<?> findStringClass(Schema string) {
                            return stringClass(super.findStringClass(string), stored);
                        }
                    }
                    : new GenericDatumReader<>(
                            written, wanted, like((GenericData) BinaryPayloads.genericAvro(), new GenericData())) {
                        @Override
                        protected Class<?> findStringClass(Schema string) {
                            return stringClass(super.findStringClass(string), stored);
                        }
                    };
            try {

                return reader.read(null, DecoderFactory.get().binaryDecoder(stored.data(), null));
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        private static SpecificData modelOf(Class<?> type) {
            return like(SpecificData.getForClass(type), new SpecificData(type.getClassLoader()));
        }

        /** The fast reader asks for no string's class, and a model that others use is not ours to change. */
        private static <M extends GenericData> M like(GenericData shared, M own) {
            shared.getConversions().forEach(own::addLogicalTypeConversion);
            own.setFastReaderEnabled(false);
            return own;
        }

        private static Class<?> stringClass(Class<?> bySchema, AvroRecord stored) {
            return bySchema == CharSequence.class && stored.javaStrings() ? String.class : bySchema;
        }
    }

    /** Only a response has a status. */
    record HttpMessage<B>(
            @Nullable Integer status,
            Map<String, List<String>> headers,
            @Nullable B body) {}

    private static final class OfHttp implements StandIn<HttpMessage<?>> {
        @Override
        public Class<?> family() {
            return HttpEntity.class;
        }

        @Override
        public JavaType type(JavaType declared, TypeFactory types) {
            return types.constructParametricType(HttpMessage.class, declared.containedTypeOrUnknown(0));
        }

        @Override
        public HttpMessage<?> of(Object value) {
            HttpEntity<?> entity = (HttpEntity<?>) value;
            Map<String, List<String>> headers = new LinkedHashMap<>();
            entity.getHeaders().forEach((name, values) -> headers.put(name, new ArrayList<>(values)));
            return new HttpMessage<>(
                    entity instanceof ResponseEntity<?> response
                            ? response.getStatusCode().value()
                            : null,
                    headers,
                    entity.getBody());
        }

        @Override
        public Object back(HttpMessage<?> stored, Class<?> declared) {
            ResponseEntity.BodyBuilder response = ResponseEntity.status(requireNonNull(stored.status()));
            stored.headers().forEach((name, values) -> response.header(name, values.toArray(String[]::new)));
            return response.body(stored.body());
        }
    }
}
