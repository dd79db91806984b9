package io.github.kafkadedup.core.spi.content;

import java.util.regex.Pattern;

/** The headers that name a tenant. Two messages that differ in one are for different customers, whatever else they share. */
public final class TenantHeaders {
    private static final Pattern NAME = Pattern.compile("tenant", Pattern.CASE_INSENSITIVE);

    private TenantHeaders() {}

    public static boolean namesTenant(String header) {
        return header.length() >= 6 && NAME.matcher(header).find();
    }
}
