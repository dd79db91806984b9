package io.github.kafkadedup.test;

import java.io.IOException;
import java.util.Map;

/** Runs a command against a fresh broker, database and Redis, which the usual Spring variables lead it to. */
final class WithServers {
    private WithServers() {}

    public static void main(String[] command) throws IOException, InterruptedException {
        TestDatabase db = DatabaseKind.POSTGRESQL.create();
        ProcessBuilder child = new ProcessBuilder(command).inheritIO();
        child.environment()
                .putAll(Map.of(
                        "SPRING_DATASOURCE_URL", db.url(),
                        "SPRING_DATASOURCE_USERNAME", db.server().user(),
                        "SPRING_KAFKA_BOOTSTRAP_SERVERS", Servers.kafka(),
                        "SPRING_DATA_REDIS_HOST", Servers.redis().getHostString(),
                        "SPRING_DATA_REDIS_PORT", String.valueOf(Servers.redis().getPort())));
        System.exit(child.start().waitFor());
    }
}
