package io.github.kafkadedup.core.internal.lock;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.spi.Threads;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.ReturnType;
import org.springframework.util.Assert;

/**
 * Short locks and a cache in Redis. No caller waits longer than {@code lock.timeout}, whatever the client's own
 * time-outs are, and after one failure Redis is left alone for {@code lock.rest}.
 */
public final class RedisClient implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(RedisClient.class);
    private static final Duration FIRST_CONNECT = Duration.ofSeconds(3);
    private static final int MOST_CALLS = 256;

    private static final byte[] ACQUIRE = """
            local taken = {}
            for i, key in ipairs(KEYS) do
              if not redis.call('SET', key, ARGV[1], 'NX', 'PX', ARGV[2]) and redis.call('GET', key) ~= ARGV[1] then
                taken[#taken + 1] = i - 1
              end
            end
            return taken
            """.getBytes(UTF_8);
    private static final byte[] RELEASE = """
            for from = 1, #KEYS, 1000 do
              local own = {}
              for i, owner in ipairs(redis.call('MGET', unpack(KEYS, from, math.min(from + 999, #KEYS)))) do
                if owner == ARGV[1] then own[#own + 1] = KEYS[from + i - 1] end
              end
              if #own > 0 then redis.call('DEL', unpack(own)) end
            end
            return {}
            """.getBytes(UTF_8);

    private static final byte[] DELETE = """
            for from = 1, #KEYS, 1000 do
              redis.call('DEL', unpack(KEYS, from, math.min(from + 999, #KEYS)))
            end
            return {}
            """.getBytes(UTF_8);
    // A script, because the client's own methods for this differ between its releases.
    private static final byte[] REMEMBER =
            "redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) return {}".getBytes(UTF_8);

    // A PING would also be answered for a user who may run no scripts, and each outage would seem to end.
    private static final Function<RedisConnection, @Nullable List<Long>> TRIAL =
            script(ACQUIRE, "?", List.of(new UUID(0, 0)), "trial", "1");

    final DoneLocks doneLocks = new DoneLocks((scope, keys) -> send(script(DELETE, scope, keys)));

    private final RedisConnectionFactory connections;
    private final Duration timeout;
    private final Duration rest;
    private final ExecutorService calls = new ThreadPoolExecutor(
            0, MOST_CALLS, 1, TimeUnit.MINUTES, new SynchronousQueue<>(), Threads.daemons("dedup-redis-"));
    private final LongAdder outages = new LongAdder();
    private final AtomicLong restUntil = new AtomicLong(System.nanoTime());
    private volatile boolean unavailable;

    /** Redis did not answer in time, or is being left alone. */
    public static final class Away extends RuntimeException {
        private Away() {
            super("Redis is away", null, false, false);
        }
    }

    public RedisClient(RedisConnectionFactory connections, DedupSettings.Lock settings) {
        this.connections = connections;
        this.timeout = settings.getTimeout();
        this.rest = settings.getRest();
        Assert.isTrue(timeout.toMillis() > 0, "dedup.lock.timeout must be positive");
    }

    /** Opens the first connection, which takes longer than any delivery should wait. */
    public void connect() {
        call(FIRST_CONNECT, TRIAL);
    }

    /**
     * Locks those of the keys that are free or already the owner's, in one round trip, which is sent now. The supplier
     * waits for the keys that other owners have, so the caller can use the time between. It throws {@link Away}.
     */
    public Supplier<Set<UUID>> startAcquiring(String scope, List<UUID> keys, String owner, Duration ttl) {
        Supplier<@Nullable List<Long>> answer =
                start(timeout, script(ACQUIRE, scope, keys, owner, Long.toString(ttl.toMillis())));
        return () -> requireNonNullElse(answer.get(), List.<Long>of()).stream()
                .map(index -> keys.get(index.intValue()))
                .collect(Collectors.toSet());
    }

    /** Unlocks those of the keys that are still the owner's. Never fails: a lock left behind runs out. */
    public void release(String scope, List<UUID> keys, String owner) {
        call(timeout, script(RELEASE, scope, keys, owner));
    }

    /** Does not wait for the answer. */
    private <T> void send(Function<RedisConnection, @Nullable T> command) {
        if (!unavailable && !calls.isShutdown()) {
            var unused = start(timeout, command);
        }
    }

    /** Returns what is cached under the key, or null if there is nothing or Redis is away. */
    public byte @Nullable [] recall(String key) {
        return call(timeout, connection -> connection.stringCommands().get(key.getBytes(UTF_8)));
    }

    public void remember(String key, byte[] value, Duration ttl) {
        byte[][] parameters = {
            key.getBytes(UTF_8), value, Long.toString(ttl.toMillis()).getBytes(UTF_8)
        };
        send(connection -> connection.scriptingCommands().eval(REMEMBER, ReturnType.MULTI, 1, parameters));
    }

    /** Finds out whether Redis is back, which in an idle application no delivery would. */
    public void probe() {
        if (unavailable) {
            call(timeout, TRIAL);
        }
    }

    public boolean isUnavailable() {
        return unavailable;
    }

    public long outages() {
        return outages.sum();
    }

    private static Function<RedisConnection, @Nullable List<Long>> script(
            byte[] script, String scope, List<UUID> keys, String... arguments) {
        return connection -> {
            // The braces put a scope's keys into one slot, as a script needs on Redis Cluster.
            byte[][] parameters = Stream.concat(
                            keys.stream().map(key -> "dedup:{" + scope + "}:" + key), Stream.of(arguments))
                    .map(text -> text.getBytes(UTF_8))
                    .toArray(byte[][]::new);
            return connection.scriptingCommands().eval(script, ReturnType.MULTI, keys.size(), parameters);
        };
    }

    /** Returns null while Redis is away, which has been logged. */
    private <T> @Nullable T call(Duration limit, Function<RedisConnection, @Nullable T> command) {
        try {
            return start(limit, command).get();
        } catch (Away away) {
            return null;
        }
    }

    /** The supplier throws {@link Away}. Only a caller that waits can notice that Redis has gone or come back. */
    private <T> Supplier<@Nullable T> start(Duration limit, Function<RedisConnection, @Nullable T> command) {
        FutureTask<@Nullable T> answer = new FutureTask<>(() -> {
            try (RedisConnection connection = connections.getConnection()) {
                return command.apply(connection);
            }
        });
        try {
            if (!unavailable || takeProbe()) {
                calls.execute(answer);
                return () -> await(answer, limit);
            }
        } catch (RejectedExecutionException | OutOfMemoryError e) {
            markUnavailable(e);
        }
        return () -> {
            throw new Away();
        };
    }

    private <T> @Nullable T await(Future<@Nullable T> answer, Duration limit) {
        try {
            T value = answer.get(limit.toNanos(), TimeUnit.NANOSECONDS);
            if (unavailable) {
                unavailable = false;
                LOG.info("Redis answers again");
            }
            return value;
        } catch (ExecutionException | TimeoutException e) {
            answer.cancel(true);
            markUnavailable(e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        throw new Away();
    }

    /** After each rest, one caller finds out for all whether Redis is back. */
    private boolean takeProbe() {
        long until = restUntil.get();
        long now = System.nanoTime();
        return now - until >= 0 && restUntil.compareAndSet(until, now + rest.toNanos());
    }

    private synchronized void markUnavailable(Throwable cause) {
        restUntil.set(System.nanoTime() + rest.toNanos());
        if (!unavailable) {
            unavailable = true;
            outages.increment();
            LOG.warn(
                    "Redis does not answer and is left alone for {} s; the database still decides: {}",
                    rest.toSeconds(),
                    NestedExceptionUtils.getMostSpecificCause(cause).toString());
        }
    }

    @Override
    public void close() {
        calls.shutdownNow();
    }
}
