package io.github.kafkadedup.core.key;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Feeds a JSON tree to a hasher so that field order, number spelling and null fields make no difference. */
final class CanonicalForm {
    private CanonicalForm() {}

    static Hasher write(@Nullable Object node, Ignored ignored, Hasher out) {
        if (node instanceof Map<?, ?> sortedFields) {
            out.mark('{');
            sortedFields.forEach((name, value) -> {
                Ignored below = ignored.field((String) name);
                if (value != null && !below.isWhole()) {
                    write(value, below, out.mark(':').text((String) name));
                }
            });
            return out.mark('}');
        }
        if (node instanceof List<?> elements) {
            out.mark('[');
            elements.forEach(element -> write(element, ignored, out));
            return out.mark(']');
        }
        if (node instanceof Number number) {
            return out.mark('#').text(KeyParts.numberText(number));
        }
        return out.mark(node instanceof String ? '"' : '!').text(String.valueOf(node));
    }
}
