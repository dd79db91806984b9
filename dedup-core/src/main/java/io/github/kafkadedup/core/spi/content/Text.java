package io.github.kafkadedup.core.spi.content;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/** Makes users' bytes and text fit to show in a table, a header, a log or a terminal. */
public final class Text {
    private Text() {}

    /** Returns the text that the bytes spell in UTF-8, or null where they spell none. */
    public static @Nullable String decode(byte[] bytes) {
        String text = new String(bytes, UTF_8);
        return text.indexOf('\uFFFD') < 0 || Arrays.equals(text.getBytes(UTF_8), bytes) ? text : null;
    }

    /** Returns the text that the bytes spell, or else their hexadecimal form. */
    public static String of(byte[] bytes) {
        String text = decode(bytes);
        return text != null ? text : "0x" + HexFormat.of().formatHex(bytes);
    }

    /** Returns one line of at most {@code limit} characters, with control and invisible characters as escapes. */
    public static String line(String text, int limit) {
        if (text.length() <= limit && isPlainAscii(text)) {
            return text;
        }
        StringBuilder line = new StringBuilder();
        for (int i = 0; i < text.length() && line.length() <= limit; ) {
            int codePoint = text.codePointAt(i);
            i += Character.charCount(codePoint);
            if (isPrintable(codePoint)) {
                line.appendCodePoint(codePoint);
            } else {
                for (char unit : Character.toChars(codePoint)) {
                    line.append("\\u").append(HexFormat.of().toHexDigits(unit));
                }
            }
        }
        if (line.length() > limit) {
            int end = limit - 3;
            line.setLength(Character.isLowSurrogate(line.charAt(end)) ? end - 1 : end);
            line.append("...");
        }
        return line.toString();
    }

    private static boolean isPlainAscii(String text) {
        for (int i = 0; i < text.length(); i++) {
            if (text.charAt(i) < ' ' || text.charAt(i) > '~') {
                return false;
            }
        }
        return true;
    }

    private static boolean isPrintable(int codePoint) {
        return switch (Character.getType(codePoint)) {
            case Character.CONTROL,
                    Character.FORMAT,
                    Character.SURROGATE,
                    Character.LINE_SEPARATOR,
                    Character.PARAGRAPH_SEPARATOR -> false;
            default -> true;
        };
    }
}
