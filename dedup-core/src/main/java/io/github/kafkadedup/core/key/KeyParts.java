package io.github.kafkadedup.core.key;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** The bytes of one part of a key. Equal values give equal bytes, whichever Java type holds them. */
final class KeyParts {
    private static final int LONGEST_PLAIN_SCALE = 200;

    private KeyParts() {}

    static byte[] bytes(Object part) {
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
        Object tree = JsonTree.ofBean(part).root();
        if (tree instanceof Map || tree instanceof List) {
            return CanonicalForm.write(tree, Ignored.NOTHING, new Hasher()).digest();
        }
        return tree instanceof Number ? bytes(tree) : bytes(Objects.toString(tree, ""));
    }

    static String numberText(Number number) {
        boolean inexactType = number instanceof Double || number instanceof Float;
        if (!(number instanceof BigDecimal) && !(inexactType && Double.isFinite(number.doubleValue()))) {
            return number.toString();
        }
        BigDecimal value = new BigDecimal(number.toString()).stripTrailingZeros();
        // Spelling out 1e999999999 would take a gigabyte.
        return Math.abs((long) value.scale()) <= LONGEST_PLAIN_SCALE ? value.toPlainString() : value.toString();
    }
}
