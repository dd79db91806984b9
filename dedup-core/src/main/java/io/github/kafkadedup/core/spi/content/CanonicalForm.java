package io.github.kafkadedup.core.spi.content;

/** Feeds JSON to a hasher so that field order, number spelling and null fields make no difference. */
final class CanonicalForm {
    private CanonicalForm() {}

    static Hasher write(JsonTape json, int value, Ignored ignored, Hasher out) {
        return switch (json.kind(value)) {
            case JsonTape.OBJECT -> writeObject(json, value, ignored, out);
            case JsonTape.ARRAY -> {
                out.tag('[');
                for (int element = json.firstElement(value); element < json.end(value); element = json.end(element)) {
                    write(json, element, ignored, out);
                }
                yield out.tag(']');
            }
            case JsonTape.TEXT -> json.writeBytes(value, out.tag('"'));
            case JsonTape.INTEGER, JsonTape.DECIMAL -> json.writeBytes(value, out.tag('#'));
            default -> out.tag('!').text(String.valueOf(json.value(value)));
        };
    }

    private static Hasher writeObject(JsonTape json, int object, Ignored ignored, Hasher out) {
        out.tag('{');
        for (int place = 0, count = json.fieldCount(object); place < count; place++) {
            int name = json.field(object, place);
            int value = json.end(name);
            Ignored below = ignored.isEmpty() ? Ignored.NOTHING : ignored.field(json.text(name));
            if (json.kind(value) != JsonTape.NULL && !below.isWhole()) {
                write(json, value, below, json.writeBytes(name, out.tag(':')));
            }
        }
        return out.tag('}');
    }
}
