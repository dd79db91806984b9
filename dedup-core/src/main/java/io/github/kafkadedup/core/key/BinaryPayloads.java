package io.github.kafkadedup.core.key;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.MessageLite;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import org.apache.avro.generic.GenericContainer;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericEnumSymbol;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.EncoderFactory;
import org.apache.avro.specific.SpecificData;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ClassUtils;

/** Values that are known by their bytes. Avro and Protobuf are touched only where the application has them. */
public final class BinaryPayloads {
    private static final boolean AVRO = isPresent("org.apache.avro.Schema");
    private static final boolean PROTOBUF = isPresent("com.google.protobuf.MessageLite");

    private BinaryPayloads() {}

    private static boolean isPresent(String type) {
        return ClassUtils.isPresent(type, BinaryPayloads.class.getClassLoader());
    }

    /** Tells whether the type is an Avro record or a Protobuf message. */
    public static boolean isBinary(Class<?> type) {
        return (AVRO && GenericContainer.class.isAssignableFrom(type))
                || (PROTOBUF && MessageLite.class.isAssignableFrom(type));
    }

    static boolean isAvroRecord(@Nullable Object value) {
        return AVRO && value instanceof GenericRecord;
    }

    static @Nullable Object avroField(Object record, String name) {
        return Avro.field(record, name);
    }

    static byte @Nullable [] bytes(Object value) {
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

    private static final class Avro {
        private Avro() {}

        static @Nullable Object field(Object value, String name) {
            GenericRecord record = (GenericRecord) value;
            Object field = record.hasField(name) ? record.get(name) : null;
            return field instanceof CharSequence || field instanceof GenericEnumSymbol ? field.toString() : field;
        }

        @SuppressWarnings("unchecked")
        static byte[] bytes(Object value) throws IOException {
            GenericData model =
                    value instanceof SpecificRecord ? SpecificData.getForClass(value.getClass()) : GenericData.get();
            ByteArrayOutputStream out = new ByteArrayOutputStream();
            BinaryEncoder encoder = EncoderFactory.get().directBinaryEncoder(out, null);
            model.createDatumWriter(((GenericContainer) value).getSchema()).write(value, encoder);
            return out.toByteArray();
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
