package io.github.kafkadedup.core.spi.content;

import static java.util.Objects.requireNonNull;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.Descriptors;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.MessageLite;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.stream.Stream;
import org.apache.avro.Conversion;
import org.apache.avro.Conversions;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.generic.GenericContainer;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericEnumSymbol;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.EncoderFactory;
import org.apache.avro.specific.SpecificData;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanUtils;
import org.springframework.util.ClassUtils;

/** Values that are known by their bytes. Avro and Protobuf are touched only where the application has them. */
public final class BinaryPayloads {
    private static final boolean AVRO = isPresent("org.apache.avro.Schema");
    private static final boolean PROTOBUF = isPresent("com.google.protobuf.MessageLite");

    private static final boolean DYNAMIC_MESSAGES = isPresent("com.google.protobuf.DynamicMessage");

    private BinaryPayloads() {}

    private static boolean isPresent(String type) {
        return ClassUtils.isPresent(type, BinaryPayloads.class.getClassLoader());
    }

    /** Tells whether the type is an Avro record or a Protobuf message. */
    public static boolean isBinary(Class<?> type) {
        return (AVRO && GenericContainer.class.isAssignableFrom(type))
                || (PROTOBUF && MessageLite.class.isAssignableFrom(type));
    }

    static boolean isDynamicMessage(@Nullable Object value) {
        return DYNAMIC_MESSAGES && value instanceof DynamicMessage;
    }

    public static boolean readsByName(@Nullable Object value, String name) {
        return (AVRO && value instanceof GenericRecord)
                || (value != null && isDynamicMessage(value) && Dynamic.descriptor(value, name) != null);
    }

    public static @Nullable Object field(Object value, String name) {
        return isDynamicMessage(value) ? Dynamic.field(value, name) : Avro.field(value, name);
    }

    /** Returns the name of the value's schema, or else of its class. */
    static String typeName(Object value) {
        if (AVRO && value instanceof GenericContainer) {
            return Avro.name(value);
        }
        return isDynamicMessage(value) ? Dynamic.name(value) : value.getClass().getName();
    }

    public static byte @Nullable [] bytes(Object value) {
        if (value instanceof byte[] bytes) {
            return bytes;
        }
        if (value instanceof ByteBuffer buffer) {
            byte[] bytes = new byte[buffer.remaining()];
            buffer.duplicate().get(bytes);
            return bytes;
        }
        try {
            if (AVRO && value instanceof GenericContainer) {
                return Avro.bytes(value);
            }
            return PROTOBUF ? Protobuf.bytes(value) : null;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Returns the model that a record without a class of its own is written by. For an application that has Avro. */
    public static Object genericAvro() {
        return Avro.GENERIC;
    }

    private static final class Avro {
        private static final GenericData GENERIC = withLogicalTypes();

        private Avro() {}

        /** A deserializer may have made an Instant of a long. Which conversions exist depends on Avro's release. */
        private static GenericData withLogicalTypes() {
            GenericData model = new GenericData();
            Stream.of(Conversions.class, TimeConversions.class)
                    .flatMap(holder -> Stream.of(holder.getClasses()))
                    .filter(Conversion.class::isAssignableFrom)
                    .forEach(type -> model.addLogicalTypeConversion((Conversion<?>) BeanUtils.instantiateClass(type)));
            return model;
        }

        static String name(Object value) {
            return ((GenericContainer) value).getSchema().getFullName();
        }

        static @Nullable Object field(Object value, String name) {
            GenericRecord record = (GenericRecord) value;
            Object field = record.hasField(name) ? record.get(name) : null;
            return field instanceof CharSequence || field instanceof GenericEnumSymbol ? field.toString() : field;
        }

        @SuppressWarnings("unchecked")
        static byte[] bytes(Object value) throws IOException {
            GenericData model = value instanceof SpecificRecord ? SpecificData.getForClass(value.getClass()) : GENERIC;
            ByteArrayOutputStream out = new ByteArrayOutputStream();
            BinaryEncoder encoder = EncoderFactory.get().directBinaryEncoder(out, null);
            model.createDatumWriter(((GenericContainer) value).getSchema()).write(value, encoder);
            return out.toByteArray();
        }
    }

    private static final class Dynamic {
        private Dynamic() {}

        static String name(Object value) {
            return ((DynamicMessage) value).getDescriptorForType().getFullName();
        }

        /** Takes the schema's {@code order_id}, or the {@code orderId} that a generated class would have. */
        static Descriptors.@Nullable FieldDescriptor descriptor(Object value, String name) {
            return ((DynamicMessage) value)
                    .getDescriptorForType().getFields().stream()
                            .filter(field -> field.getName().equals(name)
                                    || field.getJsonName().equals(name))
                            .findFirst()
                            .orElse(null);
        }

        /** Gives what the getter of a generated class would, so that both make the same key. */
        static Object field(Object value, String name) {
            Object field = ((DynamicMessage) value).getField(requireNonNull(descriptor(value, name)));
            return field instanceof Descriptors.EnumValueDescriptor constant ? constant.getName() : field;
        }
    }

    private static final class Protobuf {
        private Protobuf() {}

        static byte @Nullable [] bytes(Object value) throws IOException {
            if (!(value instanceof MessageLite message)) {
                return value instanceof ByteString bytes ? bytes.toByteArray() : null;
            }
            byte[] bytes = new byte[message.getSerializedSize()];
            CodedOutputStream out = CodedOutputStream.newInstance(bytes);
            out.useDeterministicSerialization();
            message.writeTo(out);
            return bytes;
        }
    }
}
