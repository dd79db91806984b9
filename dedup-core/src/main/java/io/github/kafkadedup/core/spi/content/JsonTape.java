package io.github.kafkadedup.core.spi.content;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.AbstractMap;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * JSON values in one array of bytes, about as large as their text. A tree of maps would take ten times that. A value
 * is known by its offset.
 *
 * <pre>
 * scalar: kind, and for text and numbers a length and the bytes; a number is in its one spelling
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

    private static final int FEW_FIELDS = 24;

    private final char[] scratch = new char[32];
    private ByteBuffer tape;
    // The offsets of the names in all objects that are not yet closed.
    private int[] fields = new int[16];
    private int openFields;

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

    /** As {@link #add(byte, String)}, without making a string of short ASCII text. */
    void add(byte kind, char[] text, int from, int length) {
        if (length < LONG) {
            byte[] bytes = room(2 + length).array();
            int at = size();
            int all = 0;
            for (int i = 0; i < length; i++) {
                all |= text[from + i];
                bytes[at + 2 + i] = (byte) text[from + i];
            }
            if (all < 0x80) {
                bytes[at] = kind;
                bytes[at + 1] = (byte) length;
                tape.position(at + 2 + length);
                return;
            }
        }
        add(kind, new String(text, from, length));
    }

    /** Begins a field of the object that was opened last. */
    void addName(String name) {
        if (openFields == fields.length) {
            fields = Arrays.copyOf(fields, 2 * openFields);
        }
        fields[openFields++] = size();
        if (name.length() > scratch.length) {
            add(TEXT, name);
        } else {
            name.getChars(0, name.length(), scratch, 0);
            add(TEXT, scratch, 0, name.length());
        }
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
    boolean closeObject(int object, int names) {
        int first = openFields - names;
        boolean distinct = sortNames(first);
        int index = size();
        room(Integer.BYTES * (1 + names)).putInt(object + 1, index).putInt(0);
        int count = 0;
        for (int i = first; i < openFields; i++) {
            if (distinct || i + 1 == openFields || compareNames(fields[i], fields[i + 1]) != 0) {
                tape.putInt(fields[i]);
                count++;
            }
        }
        tape.putInt(index, count);
        openFields = first;
        return count == names;
    }

    /** Equal names keep their order. Tells whether it is certain that there are none. */
    private boolean sortNames(int first) {
        if (openFields - first > FEW_FIELDS) {
            int[] sorted = Arrays.stream(fields, first, openFields)
                    .boxed()
                    .sorted(this::compareNames)
                    .mapToInt(name -> name)
                    .toArray();
            System.arraycopy(sorted, 0, fields, first, sorted.length);
            return false;
        }
        boolean distinct = true;
        for (int next = first + 1; next < openFields; next++) {
            int name = fields[next];
            int at = next;
            int order = 1;
            for (; at > first && (order = compareNames(fields[at - 1], name)) > 0; at--) {
                fields[at] = fields[at - 1];
            }
            fields[at] = name;
            distinct &= order != 0;
        }
        return distinct;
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
        int from = start(one);
        int otherFrom = start(other);
        int shorter = Math.min(length(one), length(other));
        int at = 0;
        while (at < shorter && bytes[from + at] == bytes[otherFrom + at]) {
            at++;
        }
        if (at == shorter) {
            return length(one) - length(other);
        }
        byte left = bytes[from + at];
        byte right = bytes[otherFrom + at];
        return left >= 0 && right >= 0 ? left - right : text(one).compareTo(text(other));
    }

    byte kind(int value) {
        return tape.array()[value];
    }

    private int length(int scalar) {
        int length = Byte.toUnsignedInt(tape.array()[scalar + 1]);
        return length == LONG ? tape.getInt(scalar + 2) : length;
    }

    private int start(int scalar) {
        return scalar + 1 + (Byte.toUnsignedInt(tape.array()[scalar + 1]) == LONG ? HEADER : 1);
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
            case DECIMAL -> new BigDecimal(text(value)).stripTrailingZeros();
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
