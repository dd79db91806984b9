package io.github.kafkadedup.kafka.internal.record;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.key.Difference;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Operation.Traits;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.compare.Differences;
import io.github.kafkadedup.core.spi.compare.Fingerprinter;
import io.github.kafkadedup.core.spi.compare.KeyExpression;
import io.github.kafkadedup.core.spi.content.BinaryPayloads;
import io.github.kafkadedup.core.spi.content.Content;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.Hasher;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.content.TenantNames;
import io.github.kafkadedup.core.spi.content.Text;
import io.github.kafkadedup.kafka.Deduplicated;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.UUID;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import org.springframework.util.CollectionUtils;

/** Derives the key, the fingerprint and the order of one scope's records. */
public final class RecordKeys implements RecordSource.Comparer {
    private static final List<String> ID_VARIABLES = List.of("#key", "#record", "#header");
    private static final List<String> KEY_VARIABLES =
            List.of("#key", "#record", "#header", "#messageId", "#fingerprint");

    private final String scope;
    private final @Nullable KeyExpression tenant;
    private final @Nullable KeyExpression messageId;
    private final List<KeyExpression> businessKey;
    private final Set<String> ignore;
    private final Fingerprinter fingerprinter;
    private final ContentHeaders headers;
    private final @Nullable Class<?> onlyPayloadType;
    private final boolean ordered;
    private final Predicate<Position> ordersKeyless;
    private final boolean acrossTopics;
    private final boolean requireId;
    private final boolean canIgnoreMore;

    /** What the user asked for, as in {@link Deduplicated}. */
    public record Spec(
            String tenant, String messageId, List<String> businessKey, List<String> ignore, boolean ordered) {}

    /** Takes what tells whether the records without a Kafka key at a position are ordered as one key. */
    public RecordKeys(
            String scope,
            Spec spec,
            List<Class<?>> payloadTypes,
            DedupSettings.PerScope settings,
            Predicate<Position> ordersKeyless) {
        this.ordersKeyless = ordersKeyless;
        this.scope = scope;
        messageId = spec.messageId().isEmpty() ? null : new KeyExpression(spec.messageId(), ID_VARIABLES);
        tenant = spec.tenant().isEmpty() ? null : new KeyExpression(spec.tenant(), ID_VARIABLES);
        businessKey = KeyExpression.behindTenant(
                tenant,
                spec.businessKey().stream()
                        .map(part -> new KeyExpression(part, KEY_VARIABLES))
                        .toList());
        Stream.concat(Stream.of(tenant, messageId).filter(Objects::nonNull), businessKey.stream())
                .forEach(expression -> payloadTypes.forEach(expression::checkAgainst));
        ignore = new TreeSet<>(spec.ignore());
        Assert.isTrue(
                !ignore.contains("*") || !keyUses("#fingerprint"),
                "ignore = \"*\" leaves nothing for #fingerprint to tell records apart by. Name the fields to leave out");
        if (messageId != null && payloadTypes.stream().noneMatch(BinaryPayloads::isBinary)) {
            messageId.path().ifPresent(ignore::add);
        }
        headers = new ContentHeaders(ignore);
        onlyPayloadType = payloadTypes.size() == 1 ? payloadTypes.get(0) : null;
        ordered = spec.ordered();
        acrossTopics = settings.isAcrossTopics();
        requireId = settings.isRequireId();
        canIgnoreMore = !keyUses("#fingerprint") && payloadTypes.stream().noneMatch(BinaryPayloads::isBinary);
        fingerprinter = new Fingerprinter(ignore, payloadTypes, acrossTopics ? "any topic" : "one topic");
    }

    private boolean keyUses(String variable) {
        return businessKey.stream().anyMatch(part -> part.uses(variable));
    }

    private boolean keysComeFromPayload() {
        return hasBusinessKey() || (messageId != null && messageId.uses("#root"));
    }

    @Override
    public boolean isAcrossTopics() {
        return acrossTopics;
    }

    public int businessKeyParts() {
        return businessKey.size();
    }

    public boolean hasTenants() {
        return tenant != null;
    }

    public boolean hasBusinessKey() {
        return !businessKey.isEmpty();
    }

    /** Returns everything that decides a key, in words. It is stored, and must not change between releases. */
    public String definition() {
        String id = "messageId " + (messageId == null ? "from headers" : messageId);
        if (businessKey.isEmpty()) {
            return id + (tenant == null ? "" : " of tenant " + tenant);
        }
        return "businessKey " + businessKey
                + (keyUses("#messageId") ? " with " + id : "")
                + (keyUses("#fingerprint") ? " ignoring " + ignore + (acrossTopics ? " across topics" : "") : "");
    }

    /** Derives all that the engine needs. The position is the record's first, which a retry topic has moved it from. */
    public Operation operation(
            ConsumerRecord<?, ?> record, Position first, @Nullable Object payload, Supplier<Original> original) {
        Derivation derivation = new Derivation(record, first, payload);
        Key key = derivation.key();
        Fingerprint fingerprint = derivation.fingerprint(key, derivation.context());
        return Operation.ofRecord(key, fingerprint, first, derivation.order(), derivation.readableId(), original)
                .ofTenant(derivation.tenantName)
                .with(derivation.traits(key), () -> Hasher.ofRecordKey(scope, record.key()));
    }

    /** The digest under a position leaves the Kafka key out, so two tombstones of a topic made anew would be equal. */
    private static String kafkaKey(ConsumerRecord<?, ?> record) {
        Object key = record.key();
        return key == null
                ? ""
                : key instanceof byte[] bytes
                        ? Text.of(bytes)
                        : key instanceof CharSequence || key instanceof Number || key instanceof UUID
                                ? key.toString()
                                : String.valueOf(record.serializedKeySize());
    }

    /** Compares what a fingerprint covers, but as the producer sent it. */
    @Override
    public boolean haveSameContent(
            RecordSource.Sent first, RecordSource.Sent second, KeySource source, boolean everyHeader) {
        if (ignore.contains("*")) {
            return true;
        }
        // A deserializer may pick the type by topic as well as by a header.
        boolean topicsAgree = first.topic().equals(second.topic()) || (acrossTopics && !everyHeader);
        return topicsAgree
                && (source != KeySource.MESSAGE_ID
                        || Arrays.equals(first.bytes().key(), second.bytes().key()))
                && headers.areAlike(first.bytes(), second.bytes(), everyHeader)
                && fingerprinter.areAlike(first.bytes().value(), second.bytes().value());
    }

    @Override
    public List<Difference> differences(RecordSource.Sent first, RecordSource.Sent second, KeySource source) {
        if (ignore.contains("*")) {
            return List.of();
        }
        Differences differences = new Differences(canIgnoreMore);
        if (!acrossTopics) {
            differences.compare(
                    Difference.TOPIC,
                    first.topic().getBytes(UTF_8),
                    second.topic().getBytes(UTF_8),
                    null);
        }
        if (source == KeySource.MESSAGE_ID) {
            differences.compare("Kafka key", first.bytes().key(), second.bytes().key(), null);
        }
        headers.compare(first.bytes(), second.bytes(), differences);
        fingerprinter.compare(first.bytes().value(), second.bytes().value(), differences);
        return differences.list();
    }

    @Override
    public int comparison() {
        return (ignore + " " + acrossTopics).hashCode();
    }

    /** Tells whether a payload is certain to be as it was when the operation was derived from it. */
    public boolean isUnchanged(Operation derived, @Nullable Object payload, Supplier<Operation> deriveAgain) {
        try {
            return payload == null
                    || payload instanceof String
                    || (ignore.isEmpty()
                            && derived.fingerprint().equals(deriveAgain.get().fingerprint()));
        } catch (IllegalArgumentException noLongerWritable) {
            return false;
        }
    }

    /** Derives only what a look-ahead needs, from the value as the deserializer left it. */
    public Operation forecast(ConsumerRecord<?, ?> record, Position first) {
        Derivation derivation = new Derivation(record, first, record.value());
        Key key = derivation.key();
        return Operation.ofRecord(key, Fingerprint.NONE, first, derivation.order(), null, () -> Original.NONE)
                .ofTenant(derivation.tenantName)
                .with(derivation.traits(key), () -> null);
    }

    /** Content that cannot be read cannot be compared, so its id must not pass it off as a duplicate. */
    public Operation unreadable(ConsumerRecord<?, ?> record, Position first, Supplier<Original> original) {
        return unreadable(record, first, null, original);
    }

    /** Takes its tenant, where that is known from an earlier reading. */
    public Operation unreadable(
            ConsumerRecord<?, ?> record, Position first, @Nullable String knownTenant, Supplier<Original> original) {
        Key none = Key.none(scope, first.toString(), "Unreadable");
        try {
            Derivation derivation = new Derivation(record, first, null);
            String name = knownTenant != null ? knownTenant : derivation.tenantName;
            return Operation.ofRecord(
                            none,
                            Fingerprint.NONE,
                            first,
                            order(record, first, name),
                            derivation.readableId(),
                            original)
                    .ofTenant(name)
                    .with(
                            new Traits(
                                    keysComeFromPayload() ? subject(record, first, name) : null,
                                    false,
                                    false,
                                    false,
                                    null),
                            () -> Hasher.ofRecordKey(scope, record.key()));
        } catch (IllegalArgumentException keyHasNoBytes) {
            return Operation.ofRecord(none, Fingerprint.NONE, first, null, null, original);
        }
    }

    private @Nullable UUID order(ConsumerRecord<?, ?> record, Position first, @Nullable String tenantName) {
        if (!ordered || (tenant != null && tenantName == null)) {
            return null;
        }
        return record.key() == null && ordersKeyless.test(first)
                ? ofTopic(first, tenantName).uuid()
                : subject(record, first, tenantName);
    }

    /** Returns what the records of one topic, Kafka key and tenant have in common, or null for a record without a key. */
    public @Nullable UUID subject(ConsumerRecord<?, ?> record, Position first, @Nullable String tenantName) {
        return record.key() == null
                ? null
                : ofTopic(first, tenantName).part(record.key()).uuid();
    }

    private Hasher ofTopic(Position position, @Nullable String tenantName) {
        Hasher hasher = new Hasher().text(scope).text(position.topic());
        return tenantName == null ? hasher : hasher.text(tenantName);
    }

    private final class Derivation {
        private final ConsumerRecord<?, ?> record;
        private final Position first;

        private final Content content;
        private final MessageIds.Id found;
        private final List<Object> id;
        private @Nullable String tenantName;
        private @Nullable String whyNoTenant;

        Derivation(ConsumerRecord<?, ?> record, Position first, @Nullable Object payload) {
            this.record = record;
            this.first = first;

            this.content = new Content(payload);
            this.found = messageId == null
                    ? MessageIds.of(record.headers(), content)
                    : new MessageIds.Id(
                            MessageIds.parts(MessageIds.unwrap(messageId.evaluate(content, this::variable))),
                            false,
                            content.hasByteOrderMark() || content.isDynamicMessage());
            this.id = found.parts();
            try {
                tenantName =
                        tenant == null ? null : TenantNames.of(tenant.evaluate(content, this::variable), "The tenant");
            } catch (IllegalArgumentException e) {
                whyNoTenant = e.getMessage() + " (" + tenant + ")";
            }
        }

        @Nullable
        UUID order() {
            return RecordKeys.this.order(record, first, tenantName);
        }

        Traits traits(Key key) {
            boolean byId = key.source() == KeySource.MESSAGE_ID;

            return new Traits(
                    keysComeFromPayload() && whyNoTenant == null ? subject(record, first, tenantName) : null,
                    content.isAbsent() && (hasBusinessKey() || !byId),
                    byId && found.weak(),
                    byId && found.newlyReadable(),
                    topic -> fingerprint(key, new Hasher().text(topic)));
        }

        Fingerprint fingerprint(Key key, Hasher context) {
            if (key.source() == KeySource.MESSAGE_ID) {
                context.part(record.key());
            }
            String type =
                    content.typeName(onlyPayloadType) + (key.source() == KeySource.POSITION ? kafkaKey(record) : "");
            return fingerprinter.fingerprint(content, context).withType(headers.type(type, record.headers()));
        }

        Key key() {
            if (whyNoTenant != null) {
                return Key.none(scope, first.toString(), whyNoTenant);
            }
            if (hasBusinessKey() && !content.isAbsent()) {
                return businessKey();
            }
            if (!id.isEmpty()) {
                return Key.of(
                        scope,
                        KeySource.MESSAGE_ID,
                        tenantName == null
                                ? id
                                : Stream.concat(Stream.of(tenantName), id.stream())
                                        .toList());
            }
            return requireId
                    ? Key.none(scope, first.toString(), "No message id")
                    : Key.ofPosition(scope, first.toString());
        }

        private Key businessKey() {
            List<Object> parts = new ArrayList<>(businessKey.size());
            for (KeyExpression expression : businessKey) {
                Object part = expression.evaluate(content, this::variable);
                if (Key.isMissing(part)) {
                    return Key.none(scope, first.toString(), "No value for " + expression);
                }
                parts.add(part);
            }
            return Key.of(scope, KeySource.BUSINESS_KEY, parts);
        }

        Hasher context() {
            return new Hasher().text(acrossTopics ? "" : first.topic());
        }

        @Nullable
        String readableId() {
            return id.isEmpty() ? null : Key.label(id);
        }

        private @Nullable Object variable(String name) {
            return switch (name) {
                case "key" -> record.key();
                case "record" -> record;
                case "header" ->
                    KeyExpression.function(
                            header -> MessageIds.value(record.headers().lastHeader(header)));
                case "messageId" -> id.size() < 2 ? CollectionUtils.firstElement(id) : id;
                case "fingerprint" -> HexFormat.of().formatHex(fingerprinter.digest(content, context()));
                default -> null;
            };
        }
    }
}
