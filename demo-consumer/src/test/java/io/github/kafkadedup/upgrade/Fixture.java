package io.github.kafkadedup.upgrade;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.Topics;
import java.io.IOException;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.datasource.init.ResourceDatabasePopulator;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.json.JsonMapper;

/** Everything that an installation has stored: the rows of its tables, and the records of its topics. */
record Fixture(Map<String, List<Map<String, Object>>> tables, Map<String, List<Stored>> topics) {

    static final JsonMapper JSON = JsonMapper.builder()
            .enable(DeserializationFeature.USE_LONG_FOR_INTS)
            .build();

    /** A record. Its headers are name, value, name, value. */
    record Stored(long timestamp, String key, String value, List<String> headers) {
        static Stored of(ConsumerRecord<byte[], byte[]> record) {
            Function<byte[], String> text = bytes -> bytes == null ? null : new String(bytes, UTF_8);
            return new Stored(
                    record.timestamp(),
                    text.apply(record.key()),
                    text.apply(record.value()),
                    Stream.of(record.headers().toArray())
                            .flatMap(header -> Stream.of(header.key(), text.apply(header.value())))
                            .toList());
        }

        ProducerRecord<byte[], byte[]> to(String topic, long later) {
            ProducerRecord<byte[], byte[]> record = Topics.record(topic, key, value, headers.toArray(String[]::new));
            return new ProducerRecord<>(topic, 0, timestamp + later, record.key(), record.value(), record.headers());
        }
    }

    static Fixture of(TestDatabase db, Topics broker, List<String> names) {
        Fixture fixture = new Fixture(new TreeMap<>(), new TreeMap<>());
        db.jdbc()
                .queryForList(
                        "SELECT table_name FROM information_schema.tables WHERE table_name LIKE 'dedup%' AND table_name <> 'dedup_schema' AND table_schema = "
                                + (db.kind() == DatabaseKind.POSTGRESQL ? "current_schema" : "DATABASE()"),
                        String.class)
                .forEach(table ->
                        fixture.tables.put(table, db.jdbc().queryForList("SELECT * FROM " + table + " ORDER BY 1")));
        names.forEach(topic -> fixture.topics.put(
                topic, broker.read(topic).stream().map(Stored::of).toList()));
        return fixture;
    }

    static Fixture read(int version, String name) throws IOException {
        return JSON.readValue(
                new ClassPathResource("version-" + version + "/" + name + ".json").getContentAsByteArray(),
                Fixture.class);
    }

    /** Makes the tables with that version's own scripts, and the topics. */
    void restore(int version, TestDatabase db, Topics broker) {
        String folder = db.kind() == DatabaseKind.POSTGRESQL ? "postgresql" : "mysql";
        for (int script = 1; script <= version; script++) {
            new ResourceDatabasePopulator(new ClassPathResource(
                            "io/github/kafkadedup/schema/" + folder + "/V" + script + "__dedup.sql"))
                    .execute(db.jdbc().getDataSource());
        }
        restoreRows(db);
        topics.forEach((topic, records) -> {
            broker.create(
                    topic,
                    1,
                    Map.of("retention.ms", "-1", "message.timestamp.after.max.ms", String.valueOf(Long.MAX_VALUE)));
            broker.send(records.stream().map(record -> record.to(topic, 0)).toList());
        });
    }

    private void restoreRows(TestDatabase db) {
        tables.forEach((table, rows) -> {
            Map<String, String> types = new HashMap<>();
            db.jdbc().query("SELECT * FROM " + table, (org.springframework.jdbc.core.ResultSetExtractor<Object>)
                    none -> {
                        for (int i = 1; i <= none.getMetaData().getColumnCount(); i++) {
                            types.put(
                                    none.getMetaData().getColumnName(i),
                                    none.getMetaData().getColumnTypeName(i).toLowerCase(Locale.ROOT));
                        }
                        return null;
                    });
            for (Map<String, Object> row : rows) {
                db.jdbc()
                        .update(
                                "INSERT INTO %s (%s) VALUES (?%s)"
                                        .formatted(
                                                table, String.join(", ", row.keySet()), ", ?".repeat(row.size() - 1)),
                                row.entrySet().stream()
                                        .map(cell -> column(types.get(cell.getKey()), cell.getValue()))
                                        .toArray());
            }
            if (db.kind() == DatabaseKind.POSTGRESQL
                    && types.getOrDefault("id", "").equals("bigserial")) {
                db.number("SELECT setval(pg_get_serial_sequence(?, 'id'), MAX(id)) FROM " + table, table);
            }
        });
    }

    private static Object column(String type, Object value) {
        if (value instanceof String text && type.matches("uuid|bytea|.*binary|.*blob")) {
            return type.equals("uuid")
                    ? UUID.fromString(text)
                    : Base64.getDecoder().decode(text);
        }
        return value;
    }
}
