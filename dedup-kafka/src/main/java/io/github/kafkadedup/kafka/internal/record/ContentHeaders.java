package io.github.kafkadedup.kafka.internal.record;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.spi.compare.Differences;
import io.github.kafkadedup.core.spi.content.Content;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.TenantHeaders;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.zip.CRC32;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;

/** Tells which of a record's headers are content, and which only say how it travelled. */
final class ContentHeaders {
    private static final Set<String> TYPES = Stream.of(
                    "__TypeId__",
                    "__ContentTypeId__",
                    "__KeyTypeId__",
                    "ce_type",
                    "axon-message-type",
                    "type",
                    "eventType",
                    "event_type",
                    "event-type",
                    "messageType",
                    "message_type",
                    "message-type")
            .collect(Collectors.toCollection(() -> new TreeSet<>(String.CASE_INSENSITIVE_ORDER)));
    private static final Pattern TRAVEL = Pattern.compile(
            "messageId|message-id|id|ce_id|ce_source|axon-message-id|_watermill_message_uuid|spring_json_header_types"
                    + "|traceparent|tracestate|baggage|b3|x-b3-.*|x-datadog-.*|x-amzn-trace-id|uber-trace-id|sentry-trace"
                    + "|kafka_.*|retry_topic-.*|dedup-.*",
            Pattern.CASE_INSENSITIVE);

    private final Set<String> ignored;

    ContentHeaders(Set<String> ignored) {
        this.ignored = ignored;
    }

    private boolean namesTypeOrTenant(String name) {
        return (TYPES.contains(name) || TenantHeaders.namesTenant(name)) && !ignored.contains(name);
    }

    /** Returns a digest of the type that the payload and the headers have, and of the tenant. It is stored. */
    int type(String ofPayload, Headers headers) {
        StringBuilder type = new StringBuilder(ofPayload);
        for (Header header : headers) {
            if (namesTypeOrTenant(header.key()) && header.value() != null) {
                type.append('\n').append(new String(header.value(), StandardCharsets.ISO_8859_1));
            }
        }
        if (type.isEmpty()) {
            return Fingerprint.UNTYPED;
        }
        CRC32 digest = new CRC32();
        digest.update(type.toString().getBytes(UTF_8));
        return (int) digest.getValue() | 1;
    }

    void compare(Original one, Original other, Differences differences) {
        Map<String, ByteBuffer> first = content(one, true);
        Map<String, ByteBuffer> second = content(other, true);
        Set<String> names = new TreeSet<>(first.keySet());
        names.addAll(second.keySet());
        names.forEach(name -> differences.compare(
                "header " + name, new Content(first.get(name)).bytes(), new Content(second.get(name)).bytes(), name));
    }

    boolean areAlike(Original one, Original other, boolean everyHeader) {
        return content(one, everyHeader).equals(content(other, everyHeader));
    }

    /** The last of a repeated header counts. */
    private Map<String, ByteBuffer> content(Original record, boolean everyHeader) {
        Map<String, ByteBuffer> content = new HashMap<>();
        for (Original.Header header : record.headers()) {
            String name = header.name();
            if (namesTypeOrTenant(name)
                    || (everyHeader
                            && !ignored.contains(name)
                            && !TRAVEL.matcher(name).matches())) {
                content.put(name, ByteBuffer.wrap(requireNonNullElse(header.value(), new byte[0])));
            }
        }
        return content;
    }
}
