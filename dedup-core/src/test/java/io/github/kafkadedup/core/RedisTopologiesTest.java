package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.internal.lock.Locks;
import io.github.kafkadedup.core.internal.lock.RedisClient;
import io.github.kafkadedup.core.internal.runtime.Engines;
import io.github.kafkadedup.core.metrics.HealthReport;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.internal.Programs;
import io.github.kafkadedup.test.internal.ServerProcess;
import io.github.kafkadedup.test.internal.Workspace;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;

class RedisTopologiesTest {
    @AutoClose
    private final Workspace workspace = new Workspace("redis");

    private final Rig rig = workspace.own(new Rig(DatabaseKind.POSTGRESQL));
    private final Map<Integer, ServerProcess> servers = new HashMap<>();

    private int start(String settings, String... options) throws IOException {
        InetSocketAddress address = Loopback.freeAddress();
        Path folder = Files.createDirectory(workspace.resolve("node-" + address.getPort()));
        Path file = Files.writeString(
                folder.resolve("redis.conf"),
                "bind 127.0.0.1\nport %d\ndir %s\n%s\n".formatted(address.getPort(), folder, settings));
        List<String> command =
                new ArrayList<>(List.of(Programs.require("redis-server").toString(), file.toString()));
        command.addAll(List.of(options));
        servers.put(
                address.getPort(),
                workspace.own(new ServerProcess(command, folder.resolve("log"))).awaitListening(address));
        return address.getPort();
    }

    private String cli(String arguments) {
        List<String> command =
                new ArrayList<>(List.of(Programs.require("redis-cli").toString()));
        command.addAll(List.of(arguments.split(" ", -1)));
        ServerProcess cli =
                new ServerProcess(command, workspace.resolve(UUID.randomUUID().toString()));
        assertThat(cli.awaitExit()).as(cli::output).isZero();
        return cli.output();
    }

    private Deduplicator instance(LettuceConnectionFactory connections) {
        connections.start();
        workspace.own(connections::destroy);
        // A busy machine must not count as an outage.
        new StringRedisTemplate(connections).hasKey("warm");
        DedupSettings.Lock settings = rig.settings.getLock();
        settings.setTimeout(Duration.ofSeconds(5));
        settings.setRest(Duration.ofMillis(100));
        settings.setTtl(Duration.ofHours(1));
        return workspace.own(Deduplicator.builder(rig.dataSource)
                .settings(rig.settings)
                .lock(new RedisLock(connections, settings))
                .build());
    }

    private static void assertLocks(RedisClient lock, String name) {
        String scope = Locks.space(name, 0);
        List<UUID> keys = Stream.generate(UUID::randomUUID).limit(50).toList();
        assertThat(lock.acquire(scope, keys, "first", Duration.ofHours(1))).isEmpty();
        assertThat(lock.acquire(scope, keys, "second", Duration.ofHours(1))).hasSize(50);
        lock.release(scope, keys, "first");
        assertThat(lock.acquire(scope, keys, "second", Duration.ofHours(1))).isEmpty();
    }

    @Test
    void onAClusterAPollsLocksAreTakenAtOnceWhicheverNodeHasTheScope() throws Exception {
        List<String> nodes = new ArrayList<>();
        for (int i = 0; i < 3; i++) {
            nodes.add(Loopback.HOST + ":"
                    + start("cluster-enabled yes\ncluster-port "
                            + Loopback.freeAddress().getPort()));
        }
        cli("--cluster create " + String.join(" ", nodes) + " --cluster-yes");
        servers.keySet()
                .forEach(port -> eventually(
                        () -> assertThat(cli("-p " + port + " cluster info")).contains("cluster_state:ok")));
        Deduplicator instance = instance(new LettuceConnectionFactory(new RedisClusterConfiguration(nodes)));
        RedisClient lock = Engines.of(instance).redis().orElseThrow();

        IntStream.range(0, 12).forEach(i -> assertLocks(lock, "scope-" + i));
        instance.scope(Rig.SCOPE, TRANSACTIONAL).open().key("k").run(() -> rig.book("k"));

        assertThat(servers.keySet())
                .allMatch(port -> cli("-p " + port + " keys dedup:*").contains("dedup:{scope-"));
        assertThat(lock.outages()).isZero();
        assertThat(rig.ledger()).containsExactly("k");
    }

    @Test
    void underSentinelAFailoverInMidRunRepeatsNothingAndTheLockComesBack() throws Exception {
        int primary = start("repl-diskless-sync-delay 0");
        int replica = start("replicaof 127.0.0.1 " + primary);
        eventually(() -> assertThat(cli("-p " + replica + " info replication")).contains("master_link_status:up"));
        int sentinel = start(
                "sentinel monitor main 127.0.0.1 " + primary
                        + " 1\nsentinel down-after-milliseconds main 2000\nsentinel failover-timeout main 5000",
                "--sentinel");
        eventually(() ->
                assertThat(cli("-p " + sentinel + " sentinel replicas main")).contains("master-link-status\nok"));
        Deduplicator instance = instance(new LettuceConnectionFactory(
                new RedisSentinelConfiguration().master("main").sentinel(Loopback.HOST, sentinel)));
        RedisClient lock = Engines.of(instance).redis().orElseThrow();
        Scope.Call call = instance.scope(Rig.SCOPE, EXTERNAL).open().key("k");
        assertLocks(lock, "before");

        call.run(() -> {
            servers.get(primary).kill();
            assertThat(Rig.async(() -> call.run(() -> rig.book("copy"))).get()).isInstanceOf(Outcome.Deferred.class);
            rig.book("k");
        });

        eventually(() -> Assertions.assertDoesNotThrow(() -> assertLocks(lock, "after")));
        assertThat(cli("-p " + replica + " keys dedup:*")).contains("dedup:{after}");
        assertThat(HealthReport.of(instance).status()).isEqualTo("UP");
        assertThat(rig.ledger()).containsExactly("k");
    }
}
