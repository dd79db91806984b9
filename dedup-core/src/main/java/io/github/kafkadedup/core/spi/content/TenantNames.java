package io.github.kafkadedup.core.spi.content;

import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** What may name a tenant. A name is stored and shown as it is, so it has nothing that a database or a terminal would change. */
public final class TenantNames {
    private static final int LONGEST = 100;

    private TenantNames() {}

    /**
     * Returns the name that a value spells. As a part of a key, both are the same.
     *
     * @param subject how a message about it begins
     * @throws IllegalArgumentException if it is none
     */
    public static String of(@Nullable Object value, String subject) {
        String name = value == null ? "" : Text.decode(KeyParts.bytes(value));
        Assert.isTrue(name != null, () -> subject + " is not text");
        Assert.isTrue(!name.isBlank(), () -> subject + (value == null ? " is missing" : " is empty"));
        Assert.isTrue(name.length() <= LONGEST, () -> subject + " has more than " + LONGEST + " characters");
        Assert.isTrue(
                name.equals(Text.line(name.strip(), LONGEST)),
                () -> subject + " has a control character, or white space at an end");
        return name;
    }
}
