package io.github.kafkadedup.core.key;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.AbstractMap;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * JSON values in one array of bytes, about as large as their text. A tree of maps would take ten times that. A value
 * is known by its offset.
 *
 * <pre>
 * scalar: kind, and for text and numbers a length and the bytes
 * array:  kind, its end, the elements
 * object: kind, where its index is, name and value of each field, the index: a count and the fields' offsets by name
 * </pre>
 */
final class JsonTape {
    static final byte NULL = 0;
    static final byte TRUE = 1;
    static final byte FALSE = 2;
    static final byte TEXT = 3;
    static final byte INTEGER = 4;
    static final byte DECIMAL = 5;
    static final byte ARRAY = 6;
    static final byte OBJECT = 7;

    private static final int HEADER = 1 + Integer.BYTES;
    /** In place of a length of one byte, says that four follow. */
    private static final int LONG = 255;

    private ByteBuffer tape;

    JsonTape(int textLength) {
        tape = ByteBuffer.allocate(64 + textLength + Math.min(textLength / 2, 1 << 21));
    }

    int size() {
        return tape.position();
    }

    void truncate(int size) {
        tape.position(size);
    }

    void add(byte kind) {
        room(1).put(kind);
    }

    void add(byte kind, String text) {
        byte[] bytes = Hasher.exactBytes(text);
        room(1 + HEADER + bytes.length).put(kind).put((byte) Math.min(LONG, bytes.length));
        if (bytes.length >= LONG) {
            tape.putInt(bytes.length);
        }
        tape.put(bytes);
    }

    /** Begins an array or an object, and returns its offset. */
    int open(byte kind) {
        room(HEADER).put(kind).putInt(0);
        return size() - HEADER;
    }

    void closeArray(int array) {
        tape.putInt(array + 1, size());
    }

    /** Of a repeated name the last counts, as in a bean. Tells whether no name was repeated. */
    boolean closeObject(int object, List<Integer> fields) {
        fields.sort(this::compareNames);
        int index = size();
        room(Integer.BYTES * (1 + fields.size())).putInt(object + 1, index).putInt(0);
        int count = 0;
        for (int i = 0; i < fields.size(); i++) {
            if (i + 1 == fields.size() || compareNames(fields.get(i), fields.get(i + 1)) != 0) {
                tape.putInt(fields.get(i));
                count++;
            }
        }
        tape.putInt(index, count);
        return count == fields.size();
    }

    private ByteBuffer room(int more) {
        if (more > tape.remaining()) {
            tape = ByteBuffer.allocate(size() + more + size() / 4).put(tape.flip());
        }
        return tape;
    }

    /** The order of {@link String#compareTo}, which is that of the bytes as long as they differ in ASCII. */
    private int compareNames(int one, int other) {
        byte[] bytes = tape.array();
        int at = Arrays.mismatch(bytes, start(one), end(one), bytes, start(other), end(other));
        if (at < 0 || at == length(one) || at == length(other)) {
            return length(one) - length(other);
        }
        byte left = bytes[start(one) + at];
        byte right = bytes[start(other) + at];
        return left >= 0 && right >= 0 ? left - right : text(one).compareTo(text(other));
    }

    byte kind(int value) {
        return tape.get(value);
    }

    private int length(int scalar) {
        int length = Byte.toUnsignedInt(tape.get(scalar + 1));
        return length == LONG ? tape.getInt(scalar + 2) : length;
    }

    private int start(int scalar) {
        return scalar + 1 + (Byte.toUnsignedInt(tape.get(scalar + 1)) == LONG ? HEADER : 1);
    }

    /** Returns the offset behind a value. Behind a field's name stands its value. */
    int end(int value) {
        return switch (kind(value)) {
            case NULL, TRUE, FALSE -> value + 1;
            case ARRAY -> tape.getInt(value + 1);
            case OBJECT -> tape.getInt(value + 1) + Integer.BYTES * (1 + fieldCount(value));
            default -> start(value) + length(value);
        };
    }

    int firstElement(int array) {
        return array + HEADER;
    }

    int fieldCount(int object) {
        return tape.getInt(tape.getInt(object + 1));
    }

    /** Returns the name of the object's field that comes at this place in the order of names. */
    int field(int object, int place) {
        return tape.getInt(tape.getInt(object + 1) + Integer.BYTES * (1 + place));
    }

    String text(int scalar) {
        return Hasher.exactText(tape.array(), start(scalar), length(scalar));
    }

    Hasher writeBytes(int scalar, Hasher out) {
        return out.bytes(tape.array(), start(scalar), length(scalar));
    }

    /** Returns a value as a sorted map, a list, a string, an exact number or a boolean. A map reads what it is asked for. */
    @Nullable
    Object value(int value) {
        return switch (kind(value)) {
            case NULL -> null;
            case TRUE, FALSE -> kind(value) == TRUE;
            case TEXT -> text(value);
            case INTEGER -> narrowest(new BigInteger(text(value)));
            case DECIMAL -> new BigDecimal(text(value));
            case ARRAY ->
                IntStream.iterate(firstElement(value), element -> element < end(value), this::end)
                        .mapToObj(this::value)
                        .toList();
            default -> new Fields(value);
        };
    }

    private static Number narrowest(BigInteger number) {
        if (number.bitLength() < Integer.SIZE) {
            return number.intValue();
        }
        return number.bitLength() < Long.SIZE ? (Number) number.longValue() : number;
    }

    private final class Fields extends AbstractMap<String, @Nullable Object> {
        private final int object;

        Fields(int object) {
            this.object = object;
        }

        @Override
        public @Nullable Object get(@Nullable Object name) {
            for (int low = 0, high = fieldCount(object) - 1; low <= high && name instanceof String wanted; ) {
                int middle = (low + high) >>> 1;
                int order = text(field(object, middle)).compareTo(wanted);
                if (order == 0) {
                    return value(end(field(object, middle)));
                }
                low = order < 0 ? middle + 1 : low;
                high = order > 0 ? middle - 1 : high;
            }
            return null;
        }

        @Override
        public Set<Entry<String, @Nullable Object>> entrySet() {
            Map<String, @Nullable Object> all = new LinkedHashMap<>();
            for (int place = 0; place < fieldCount(object); place++) {
                all.put(text(field(object, place)), value(end(field(object, place))));
            }
            return all.entrySet();
        }
    }
}
