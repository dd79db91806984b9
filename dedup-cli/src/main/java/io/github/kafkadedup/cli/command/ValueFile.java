package io.github.kafkadedup.cli.command;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.core.BulkDecision;
import io.github.kafkadedup.core.spi.content.Text;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import org.springframework.util.StringUtils;

/** Reads a corrected value, without what an editor adds to text. */
final class ValueFile {
    private static final String BYTE_ORDER_MARK = "\uFEFF";

    private ValueFile() {}

    /** Takes the value that it replaces. Unless that is text, the file's bytes are taken as they are. */
    static byte[] read(Path file, byte @Nullable [] old) throws IOException {
        Assert.isTrue(Files.isRegularFile(file) && Files.isReadable(file), "Cannot read the file " + file);
        Assert.isTrue(Files.size(file) <= BulkDecision.LARGEST_VALUE, file + " has more than 8 MB");
        byte[] bytes = Files.readAllBytes(file);
        String before = old == null ? null : Text.decode(old);
        if (before == null || before.matches("(?s).*[\\p{Cc}&&[^\\t\\r\\n]].*")) {
            return bytes;
        }
        String text = Text.decode(bytes);
        Assert.isTrue(
                text != null && text.indexOf(0) < 0,
                "The record's value is text in UTF-8, and " + file + " is not. Save it as UTF-8");
        if (text.startsWith(BYTE_ORDER_MARK) && !before.startsWith(BYTE_ORDER_MARK)) {
            text = text.substring(1);
        }
        if (!before.contains("\r")) {
            text = text.replace("\r\n", "\n");
        }
        return (before.endsWith("\n") ? text : StringUtils.trimTrailingCharacter(text, '\n')).getBytes(UTF_8);
    }
}
