package io.github.kafkadedup.core.internal.lock;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.Threads;
import java.time.Duration;
import java.util.List;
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
import java.util.concurrent.atomic.LongAdder;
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
 * Short locks in Redis. No caller waits longer than {@code lock.timeout}, whatever the client's own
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
    // A time of 0 deletes.
    private static final byte[] SHORTEN = """
        for i, key in ipairs(KEYS) do
          if redis.call('GET', key) == ARGV[1] then redis.call('PEXPIRE', key, ARGV[2]) end
        end
        return {}
        """.getBytes(UTF_8);

    // A PING would also be answered for a user who may run no scripts, and each outage would seem to end.
    private static final Script TRIAL = script(ACQUIRE, "?", List.of(new UUID(0, 0)), "trial", "1");

    private final RedisConnectionFactory connections;
    private final Duration timeout;
    private final Duration rest;
    private final ExecutorService calls = new ThreadPoolExecutor(
            0, MOST_CALLS, 1, TimeUnit.MINUTES, new SynchronousQueue<>(), Threads.daemons("dedup-redis-"));
    private final LongAdder outages = new LongAdder();
    private Moment restUntil = Moment.now();
    private volatile boolean unavailable;

    private interface Script {
        @Nullable
        List<Long> runOn(RedisConnection connection);
    }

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

    /** Locks those of the keys that are free or already the owner's, and returns the others. Throws {@link Away}. */
    public List<UUID> acquire(String space, List<UUID> keys, String owner, Duration ttl) {
        List<Long> taken = await(start(script(ACQUIRE, space, keys, owner, Long.toString(ttl.toMillis()))), timeout);
        return taken.stream().map(index -> keys.get(index.intValue())).toList();
    }

    /** Unlocks those of the keys that are still the owner's. Never fails: a lock left behind runs out. */
    public void release(String space, List<UUID> keys, String owner) {
        call(timeout, script(SHORTEN, space, keys, owner, "0"));
    }

    /** As {@link #release}, but after that time, and without waiting. */
    void shorten(String space, List<UUID> keys, String owner, Duration time) {
        if (!unavailable && !calls.isShutdown()) {
            var unused = start(script(SHORTEN, space, keys, owner, Long.toString(time.toMillis())));
        }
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

    private static Script script(byte[] script, String space, List<UUID> keys, String... arguments) {
        return connection -> {
            byte[][] parameters = Stream.concat(
                            keys.stream().map(key -> "dedup:" + space + ":" + key), Stream.of(arguments))
                    .map(text -> text.getBytes(UTF_8))
                    .toArray(byte[][]::new);
            return connection.scriptingCommands().eval(script, ReturnType.MULTI, keys.size(), parameters);
        };
    }

    private void call(Duration limit, Script script) {
        try {
            await(start(script), limit);
        } catch (Away away) {
            // It has been logged.
        }
    }

    /** Returns null while Redis is left alone. */
    private @Nullable Future<List<Long>> start(Script script) {
        FutureTask<List<Long>> answer = new FutureTask<>(() -> {
            try (RedisConnection connection = connections.getConnection()) {
                return requireNonNullElse(script.runOn(connection), List.of());
            }
        });
        try {
            if (!unavailable || takeProbe()) {
                calls.execute(answer);
                return answer;
            }
        } catch (RejectedExecutionException | OutOfMemoryError e) {
            noteUnavailable(e);
        }
        return null;
    }

    /** Throws {@link Away}. Only a caller that waits can notice that Redis has gone or come back. */
    private List<Long> await(@Nullable Future<List<Long>> answer, Duration limit) {
        if (answer == null) {
            throw new Away();
        }
        try {
            List<Long> value = answer.get(limit.toNanos(), TimeUnit.NANOSECONDS);
            if (unavailable) {
                unavailable = false;
                LOG.info("Redis answers again");
            }
            return value;
        } catch (ExecutionException | TimeoutException e) {
            answer.cancel(true);
            noteUnavailable(e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        throw new Away();
    }

    /** After each rest, one caller finds out for all whether Redis is back. */
    private synchronized boolean takeProbe() {
        boolean due = restUntil.hasCome();
        restUntil = due ? Moment.in(rest) : restUntil;
        return due;
    }

    private synchronized void noteUnavailable(Throwable cause) {
        restUntil = Moment.in(rest);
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
