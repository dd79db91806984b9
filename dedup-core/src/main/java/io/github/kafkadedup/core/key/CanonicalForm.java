package io.github.kafkadedup.core.key;

import java.math.BigDecimal;

/** Feeds JSON to a hasher so that field order, number spelling and null fields make no difference. */
final class CanonicalForm {
    private CanonicalForm() {}

    static Hasher write(JsonTape json, int value, Ignored ignored, Hasher out) {
        return switch (json.kind(value)) {
            case JsonTape.OBJECT -> writeObject(json, value, ignored, out);
            case JsonTape.ARRAY -> {
                out.mark('[');
                for (int element = json.firstElement(value); element < json.end(value); element = json.end(element)) {
                    write(json, element, ignored, out);
                }
                yield out.mark(']');
            }
            case JsonTape.TEXT -> json.writeBytes(value, out.mark('"'));
            case JsonTape.INTEGER -> json.writeBytes(value, out.mark('#'));
            case JsonTape.DECIMAL -> out.mark('#').text(KeyParts.numberText(new BigDecimal(json.text(value))));
            default -> out.mark('!').text(String.valueOf(json.value(value)));
        };
    }

    private static Hasher writeObject(JsonTape json, int object, Ignored ignored, Hasher out) {
        out.mark('{');
        for (int place = 0; place < json.fieldCount(object); place++) {
            int name = json.field(object, place);
            Ignored below = ignored.isEmpty() ? ignored : ignored.field(json.text(name));
            if (json.kind(json.end(name)) != JsonTape.NULL && !below.isWhole()) {
                write(json, json.end(name), below, json.writeBytes(name, out.mark(':')));
            }
        }
        return out.mark('}');
    }
}
