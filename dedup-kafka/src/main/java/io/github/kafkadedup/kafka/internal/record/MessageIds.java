package io.github.kafkadedup.kafka.internal.record;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.spi.content.Content;
import io.github.kafkadedup.core.spi.content.Text;
import java.util.Arrays;
import java.util.List;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.json.JsonMapper;

/** Finds the id that a producer gave a record. An id has one part, or two for a CloudEvent: its id and its source. */
public final class MessageIds {
    public static final String HEADER = "messageId";

    private static final List<String> AFTER_CLOUD_EVENTS = List.of("axon-message-id", "_watermill_message_uuid");
    private static final JsonMapper JSON = JsonMapper.shared();

    private MessageIds() {}

    /**
     * A record's id.
     *
     * @param parts none if it has no id
     * @param weak whether it is from the bare {@code id} header, which may name an entity instead of a message
     * @param newlyReadable whether stored format 1 found no id in such a record
     */
    public record Id(List<Object> parts, boolean weak, boolean newlyReadable) {}

    public static Id of(Headers headers, Content content) {
        List<Object> strong = strong(headers, content);
        if (!strong.isEmpty()) {
            return new Id(strong, false, false);
        }
        List<Object> weak = parts(id(headers.lastHeader("id")));
        // Last, because a record with both was always keyed by its header.
        return weak.isEmpty() && content.hasByteOrderMark()
                ? new Id(structuredCloudEvent(content.withoutByteOrderMark()), false, true)
                : new Id(weak, true, false);
    }

    /** Returns the readable form of an id that names one message, or null if the record has none. */
    public static @Nullable String strongLabel(Headers headers, @Nullable Object value) {
        List<Object> id = strong(headers, new Content(value));
        return id.isEmpty() ? null : Key.label(id);
    }

    private static List<Object> strong(Headers headers, Content content) {
        Header last = null;
        for (Header header : headers) {
            last = header.key().equalsIgnoreCase(HEADER) ? header : last;
        }
        List<Object> id = parts(id(last));
        id = id.isEmpty() ? parts(id(headers.lastHeader("message-id"))) : id;
        id = id.isEmpty() ? parts(id(headers.lastHeader("ce_id")), id(headers.lastHeader("ce_source"))) : id;
        id = id.isEmpty() ? structuredCloudEvent(content) : id;
        for (int i = 0; id.isEmpty() && i < AFTER_CLOUD_EVENTS.size(); i++) {
            id = parts(id(headers.lastHeader(AFTER_CLOUD_EVENTS.get(i))));
        }
        return id;
    }

    private static List<Object> structuredCloudEvent(Content content) {
        // The second spelling is that of the SDK's own event class.
        boolean isEvent = content.field("specversion") != null || content.field("specVersion") != null;
        return isEvent ? parts(content.field("id"), content.field("source")) : List.of();
    }

    /** Returns the values, unless one of them is null or empty. */
    static List<Object> parts(@Nullable Object... values) {
        for (Object value : values) {
            if (value == null || value.equals("") || (value instanceof byte[] bytes && bytes.length == 0)) {
                return List.of();
            }
        }
        return Arrays.asList(values);
    }

    /** Returns a header's value as text where it is text, and as bytes otherwise. */
    static @Nullable Object value(@Nullable Header header) {
        byte[] bytes = header == null ? null : header.value();
        return bytes == null ? null : requireNonNullElse(Text.decode(bytes), bytes);
    }

    private static @Nullable Object id(@Nullable Header header) {
        return unwrap(value(header));
    }

    /** Takes an id out of the JSON quotes that Spring puts around it, or the envelope that Kafka Connect does. */
    static @Nullable Object unwrap(@Nullable Object id) {
        if (!(id instanceof String text) || text.length() < 2) {
            return id;
        }
        if (text.startsWith("{")) {
            Content envelope = new Content(text);
            return envelope.hasExactly("schema", "payload") ? envelope.field("payload") : text;
        }
        try {
            return text.startsWith("\"") && text.endsWith("\"") ? JSON.readValue(text, String.class) : text;
        } catch (JacksonException onlyLooksQuoted) {
            return text;
        }
    }
}
