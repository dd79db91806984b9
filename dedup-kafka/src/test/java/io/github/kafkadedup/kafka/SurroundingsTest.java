package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.DynamicMessage;
import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.spi.content.Content;
import io.github.kafkadedup.kafka.Listeners.Plain;
import io.github.kafkadedup.kafka.Listeners.Scripted;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.Servers;
import io.github.kafkadedup.test.internal.TcpProxy;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.apache.avro.LogicalTypes;
import org.apache.avro.SchemaBuilder;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.message.RawMessageDecoder;
import org.apache.avro.message.RawMessageEncoder;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.provider.FileConfigProvider;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.LongDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.listener.MessageListenerContainer;

/** What the library must not take for granted about the application and the servers around it. */
class SurroundingsTest {
    @AutoClose
    private final App app = new App().withShortWaits();

    /** Stands for the gateway, which all instances share. */
    private static final Map<String, List<String>> CHARGES = new ConcurrentHashMap<>();

    static class SlowCalls extends Scripted {
        @Value("${topic}")
        String topic;

        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, reconciler = "ask")
        public void on(List<String> orders) {
            for (String order : orders) {
                CHARGES.get(topic).add(order);
                // A call on a plain socket, which no interrupt ends.
                new CompletableFuture<>()
                        .completeOnTimeout("", orders.size() > 1 ? 100 : 0, TimeUnit.MILLISECONDS)
                        .join();
            }
            script.calls.add("finished " + orders.size());
        }

        Verdict ask(List<String> orders) {
            return CHARGES.get(topic).contains(orders.get(0)) ? Verdict.happened() : Verdict.didNotHappen();
        }
    }

    @Test
    void aBatchWhoseInstanceAloneLosesTheDatabaseStopsBeforeAnotherRunsItsRecords() throws IOException {
        List<String> charges = new CopyOnWriteArrayList<>();
        CHARGES.put(app.name, charges);
        String[] orders = IntStream.range(0, 100).mapToObj(String::valueOf).toArray(String[]::new);
        app.with("dedup.lease", "2s").with("dedup.reconcile-after", "1s").send(orders);
        try (TcpProxy line = new TcpProxy(app.db.server().address());
                var cutOff = App.start(
                        app.properties,
                        app.db.pool(pool -> {
                            pool.setJdbcUrl(app.db.urlThrough(line.address()));
                            pool.setConnectionTimeout(1000);
                        }),
                        new Script(),
                        SlowCalls.class)) {
            eventually(() -> assertThat(charges).isNotEmpty());
            line.down();
            app.with("spring.kafka.consumer.group-id", app.name + "-other").start(SlowCalls.class);
            eventually(() -> assertThat(app.db.number("SELECT COUNT(*) FROM dedup_inbox WHERE state = 'SUCCEEDED'"))
                    .isEqualTo(100));
            line.heal();
            app.settled();
        }

        assertThat(charges).containsExactlyInAnyOrder(orders);
    }

    private DataSource tenants() {
        AbstractRoutingDataSource tenants = new AbstractRoutingDataSource() {
            @Override
            protected Object determineCurrentLookupKey() {
                return null;
            }
        };
        tenants.setTargetDataSources(Map.of());
        tenants.setDefaultTargetDataSource(app.dataSource);
        tenants.afterPropertiesSet();
        return tenants;
    }

    @Test
    void aDataSourceThatRoutesIsRefusedUnlessAllRoutesReachOnePrimary() {
        app.send("a");
        for (DataSource routing : List.of(tenants(), new LazyConnectionDataSourceProxy(tenants()))) {
            assertThatThrownBy(() -> app.context = App.start(app.properties, routing, app.script, Plain.class))
                    .hasStackTraceContaining("dedup.jdbc.single-primary=true");
        }

        app.context =
                App.start(app.with("dedup.jdbc.single-primary", true).properties, tenants(), app.script, Plain.class);

        assertThat(app.drained()).containsExactly("a");
    }

    /** Puts a configured prefix in front of each value. */
    public static class Prefixing extends StringDeserializer {
        private Object prefix;

        @Override
        public void configure(Map<String, ?> settings, boolean isKey) {
            prefix = settings.get("prefix");
        }

        @Override
        public String deserialize(String topic, org.apache.kafka.common.header.Headers headers, ByteBuffer data) {
            return prefix + super.deserialize(topic, headers, data);
        }
    }

    @Test
    void aReplayResolvesSettingsAsTheConsumerDoes(@TempDir Path folder) throws IOException {
        Path secrets = Files.writeString(folder.resolve("secrets"), "prefix=p-");
        app.with("spring.kafka.consumer.value-deserializer", Prefixing.class)
                .with("spring.kafka.listener.auto-startup", false);
        app.script.fail("p-a", 5);
        app.send("a").start(Plain.class);

        restartWith(Map.of(
                "config.providers",
                "file",
                "config.providers.file.class",
                FileConfigProvider.class.getName(),
                "prefix",
                "${file:" + secrets + ":prefix}"));

        assertThat(app.drained()).isEmpty();
        assertThat(app.replayed()).containsExactly("p-a");
    }

    private void restartWith(Map<String, Object> settings) {
        var containers =
                app.context.getBean(KafkaListenerEndpointRegistry.class).getListenerContainers();
        containers.forEach(MessageListenerContainer::stop);
        ConsumerFactory<?, ?> factory = app.context.getBean(ConsumerFactory.class);
        factory.updateConfigs(settings);
        containers.forEach(MessageListenerContainer::start);
    }

    @Test
    void parkingPublishingAndReplayingFollowSettingsThatChangeAtRunTime() {
        app.with(
                        "spring.kafka.bootstrap-servers",
                        Loopback.HOST + ":" + Loopback.freeAddress().getPort())
                .with("spring.kafka.consumer.value-deserializer", Prefixing.class)
                .with("spring.kafka.listener.auto-startup", false)
                .start(Plain.class);
        for (String prefix : List.of("old-", "new-")) {
            app.script.fail(prefix + prefix, 5);
            restartWith(Map.of("bootstrap.servers", Servers.kafka(), "prefix", prefix));
            app.send(prefix).drained();

            assertThat(app.openCases()).singleElement().matches(parked -> parked.kept() == Original.Kept.ORIGINAL);
            assertThat(app.replayed()).endsWith(prefix + prefix);
        }
        app.awaitRecords(app.name + ".compensation", 2);
    }

    static class Keyed extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(ConsumerRecord<Object, String> record) throws Exception {
            script.book(record.key() + " " + record.value());
        }
    }

    /** Reads a format that nobody else can write. */
    public static class Shifting implements Deserializer<Integer> {
        @Override
        public Integer deserialize(String topic, byte[] data) {
            return data[data.length - 1] + 1;
        }
    }

    private Case parkAfterTheSourceHasLostIt(Class<?> keyDeserializer, long key, String entry) {
        app.with("spring.kafka.consumer.key-deserializer", keyDeserializer).with("dedup.retry.tries", 1);
        app.script.on(entry, call -> {
            if (call == 1) {
                IdentityTest.deleteRecordsSoFar(app);
                throw new IOException("failing on purpose");
            }
        });
        app.send(List.of(new ProducerRecord<>(
                app.name, ByteBuffer.allocate(8).putLong(key).array(), "a".getBytes(UTF_8))));
        app.start(Keyed.class).drained();
        return app.openCases().get(0);
    }

    /** Eight digits are also the eight bytes of another number. */
    @ParameterizedTest
    @ValueSource(longs = {42, 12345678})
    void aLongKeyReplaysAfterTheSourceHasLostItsRecord(long key) {
        assertThat(parkAfterTheSourceHasLostIt(LongDeserializer.class, key, key + " a")
                        .kept())
                .isEqualTo(Original.Kept.IN_HAND);

        assertThat(app.replayed()).containsExactly(key + " a");
    }

    @Test
    void aRecordThatCannotBeWrittenAsItCameIsKeptToLookAtAndItsCaseRefusesAReplay() {
        Case parked = parkAfterTheSourceHasLostIt(Shifting.class, 1, "2 a");

        assertThat(app.operator().decide(parked, Decision.REPLAY, "tester", "")).isEqualTo(Decision.Result.NO_BYTES);
        assertThat(app.original(parked).value()).asString().isEqualTo("a");
    }

    private static final org.apache.avro.Schema SALE = SchemaBuilder.record("Sale")
            .fields()
            .requiredString("sku")
            .name("at")
            .type(LogicalTypes.timestampMillis()
                    .addToSchema(org.apache.avro.Schema.create(org.apache.avro.Schema.Type.LONG)))
            .noDefault()
            .endRecord();

    public static class ConvertingAvro implements Deserializer<Object> {
        @Override
        public Object deserialize(String topic, byte[] data) {
            GenericData model = new GenericData();
            model.addLogicalTypeConversion(new TimeConversions.TimestampMillisConversion());
            return Assertions.assertDoesNotThrow(() -> new RawMessageDecoder<>(model, SALE).decode(data));
        }
    }

    static class Sales extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, businessKey = "sku")
        public void on(GenericRecord sale) throws Exception {
            script.book(sale.get("at"));
        }
    }

    @Test
    void avroWithLogicalTypesIsKeyedAndCompared() throws IOException {
        for (long at : new long[] {0, 0, 1000}) {
            ByteBuffer sale = new RawMessageEncoder<>(GenericData.get(), SALE)
                    .encode(new GenericRecordBuilder(SALE)
                            .set("sku", "a")
                            .set("at", at)
                            .build());
            app.send(List.of(new ProducerRecord<>(app.name, new Content(sale).bytes())));
        }

        app.with("spring.kafka.consumer.value-deserializer", ConvertingAvro.class)
                .start(Sales.class);

        assertThat(app.drained()).containsExactly("1970-01-01T00:00:00Z");
        assertThat(app.reasons()).containsExactly(Reason.CONFLICT);
    }

    public static class DynamicProtobuf implements Deserializer<DynamicMessage> {
        @Override
        public DynamicMessage deserialize(String topic, byte[] data) {
            return Assertions.assertDoesNotThrow(
                    () -> DynamicMessage.parseFrom(com.google.protobuf.Field.getDescriptor(), data));
        }
    }

    static class Fields extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(
                scope = "${topic}",
                effects = TRANSACTIONAL,
                businessKey = {"typeUrl", "json_name", "kind"})
        public void on(DynamicMessage field) throws Exception {
            script.book("ran");
        }
    }

    @Test
    void aDynamicMessageGivesItsFieldsToTheKey() {
        byte[] value = com.google.protobuf.Field.newBuilder()
                .setTypeUrl("a")
                .setJsonName("b")
                .build()
                .toByteArray();
        app.send(List.of(new ProducerRecord<>(app.name, value), new ProducerRecord<>(app.name, value)));

        app.with("spring.kafka.consumer.value-deserializer", DynamicProtobuf.class)
                .start(Fields.class);

        assertThat(app.drained()).containsExactly("ran");
        assertThat(app.operator()
                        .find(app.name, List.of("a", "b", "TYPE_UNKNOWN"))
                        .keys())
                .hasSize(1);
    }

    @Test
    void aKeyIsKeptAsLongAsATimestampInTheFutureKeepsItsRecordOnTheBroker() {
        app.topics.create(app.name, 1, Map.of("message.timestamp.after.max.ms", String.valueOf(Long.MAX_VALUE)));
        Function<String, Long> time = name -> Instant.now()
                .plus(Duration.ofDays(name.equals("future") ? 365 : -100))
                .toEpochMilli();
        java.util.function.Consumer<String> send = name -> app.send(List.of(new ProducerRecord<byte[], byte[]>(
                app.name,
                0,
                time.apply(name),
                null,
                name.getBytes(UTF_8),
                app.record(null, name, "messageId", name).headers())));
        app.start(Plain.class);
        Stream.of("gone", "future", "behind it").forEach(send);
        app.drained();
        app.topics
                .admin()
                .deleteRecords(Map.of(
                        new TopicPartition(app.name, 0),
                        org.apache.kafka.clients.admin.RecordsToDelete.beforeOffset(1)));
        eventually(() -> assertThat(app.topics.read(app.name)).hasSize(2));
        app.awaitFirstPurge();
        app.db
                .jdbc()
                .update(
                        "UPDATE dedup_inbox SET changed_ms = changed_ms - ?",
                        Duration.ofDays(90).toMillis());
        Supplier<List<String>> keys =
                () -> app.db.jdbc().queryForList("SELECT key_label FROM dedup_inbox", String.class);

        app.db.jdbc().update("UPDATE dedup_scope SET purge_due_ms = 0");

        eventually(() -> assertThat(keys.get()).doesNotContain("gone"));
        assertThat(keys.get()).containsExactlyInAnyOrder("future", "behind it");
        app.operator().purge(app.name, progress -> {});
        assertThat(keys.get()).contains("future");
    }
}
