package io.github.kafkadedup.core.spi.content;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.util.Objects;

/** The bytes of one part of a key. Equal values give equal bytes, whichever Java type holds them. */
public final class KeyParts {
    private static final int LONGEST_PLAIN_SCALE = 200;

    private KeyParts() {}

    public static byte[] bytes(Object part) {
        if (part instanceof CharSequence text) {
            return Hasher.exactBytes(text.toString());
        }
        if (part instanceof Number number) {
            return numberText(number).getBytes(UTF_8);
        }
        if (part instanceof Enum<?> constant) {
            return constant.name().getBytes(UTF_8);
        }
        byte[] binary = BinaryPayloads.bytes(part);
        if (binary != null) {
            return binary;
        }
        JsonTree tree = JsonTree.ofBean(part);
        if (tree.hasParts()) {
            return tree.write(Ignored.NOTHING, new Hasher()).digest();
        }
        return tree.root() instanceof Number number ? bytes(number) : bytes(Objects.toString(tree.root(), ""));
    }

    public static String numberText(Number number) {
        boolean inexactType = number instanceof Double || number instanceof Float;
        if (!(number instanceof BigDecimal) && !(inexactType && Double.isFinite(number.doubleValue()))) {
            return number.toString();
        }
        BigDecimal value = new BigDecimal(number.toString()).stripTrailingZeros();
        // Spelling out 1e999999999 would take a gigabyte.
        return Math.abs((long) value.scale()) <= LONGEST_PLAIN_SCALE ? value.toPlainString() : value.toString();
    }
}
