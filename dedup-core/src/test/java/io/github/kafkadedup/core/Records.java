package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.core.key.Difference;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.core.spi.Offsets;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.Replay;
import io.github.kafkadedup.core.spi.ScopeSpec;
import io.github.kafkadedup.core.spi.Work;
import io.github.kafkadedup.core.spi.compare.Differences;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.Position;
import java.net.ConnectException;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A stand-in adapter. A record is the text {@code id}, or {@code id:content}, and all share one order. */
final class Records implements RecordSource, RecordSource.Comparer {
    private static final UUID ORDER = UUID.randomUUID();

    final Engine engine;
    final List<Case> published = new CopyOnWriteArrayList<>();
    final Map<String, String> topic = new ConcurrentHashMap<>();
    volatile Step<?> listener;
    volatile Step<Verdict> reconciler = record -> Verdict.cannotTell();
    volatile CompletableFuture<?> acknowledgement = CompletableFuture.completedFuture(null);
    volatile boolean ready = true;
    volatile boolean ordered = true;
    private final AtomicLong offsets = new AtomicLong();
    Offsets group = new Group(null);

    interface Step<T> {
        T on(String record) throws Exception;
    }

    Records(Rig rig, Effects effects, boolean reconciles) {
        this(rig.instance(), effects, reconciles, rig::book);
    }

    Records(Deduplicator instance, Effects effects, boolean reconciles, Step<?> listener) {
        this(source -> EngineRegistry.of(instance).attach(spec(effects, reconciles, "calls", source)), listener);
    }

    Records(Function<RecordSource, Engine> engine, Step<?> listener) {
        this.listener = listener;
        this.engine = engine.apply(this);
    }

    static ScopeSpec spec(Effects effects, boolean reconciles, String keys, @Nullable RecordSource source) {
        List<Class<? extends Throwable>> retryOn = effects == EXTERNAL ? List.of(ConnectException.class) : List.of();
        Action action = new Action(Rig.SCOPE, effects, "a test", retryOn, reconciles);
        return new ScopeSpec(action, KeySource.BUSINESS_KEY, keys, 0, false, Optional::empty, source);
    }

    /** Returns the new record's position. */
    String append(String record) {
        String position = "topic/0/" + offsets.getAndIncrement() + "/0";
        topic.put(position, record);
        return position;
    }

    Outcome<Object> send(String record) {
        return deliver(append(record));
    }

    Outcome<Object> deliver(String position) {
        return deliver(List.of(position)).get(0);
    }

    List<Outcome<Object>> deliver(List<String> positions) {
        return engine.deliver(
                positions.stream().map(this::operation).toList(),
                work(positions.stream().map(topic::get).toList()));
    }

    /** Sends a record whose tries are used up. */
    Outcome<Object> sendAndPark(String record) {
        return engine.park(operation(append(record)), new IllegalStateException("refused"));
    }

    Operation operation(String position) {
        return operation(position, topic.get(position));
    }

    private Operation operation(String position, String record) {
        String id = record.split(":", 2)[0];
        Key key = id.isEmpty()
                ? Key.none(Rig.SCOPE, position, "No id")
                : Key.of(Rig.SCOPE, KeySource.BUSINESS_KEY, List.of(id));
        return Operation.ofRecord(
                key,
                new Fingerprint(record.hashCode(), 1),
                Position.parse(position),
                ordered ? ORDER : null,
                "m-" + id,
                () -> bytes(record));
    }

    private static Original bytes(String record) {
        return new Original(Original.Kept.ORIGINAL, null, record.getBytes(UTF_8), List.of());
    }

    Work work(List<String> records) {
        return new Work() {
            @Override
            public Object run(List<Integer> indexes) throws Exception {
                return listener.on(records.get(indexes.get(0)));
            }

            @Override
            public Verdict reconcile(int index) throws Exception {
                return reconciler.on(records.get(index));
            }
        };
    }

    @Override
    public String compensationTopic() {
        return "compensation";
    }

    @Override
    public boolean isReady() {
        return ready;
    }

    @Override
    public int concurrency() {
        return 1;
    }

    @Override
    public int parallelism() {
        return 1;
    }

    @Override
    public boolean hasOwnErrorHandling() {
        return false;
    }

    @Override
    public Duration longestOwnRetry() {
        return Duration.ZERO;
    }

    @Override
    public boolean isUnreadable(Throwable failure) {
        return failure instanceof java.text.ParseException;
    }

    @Override
    public String topicId(Position position) {
        return "the only one";
    }

    @Override
    public long firstOffset(Position position) {
        return Long.MAX_VALUE;
    }

    @Override
    public Original read(Position position) {
        return fetch(position, null).original();
    }

    @Override
    public boolean haveSameContent(Sent first, Sent second, KeySource source, boolean everyHeader) {
        return Arrays.equals(first.bytes().value(), second.bytes().value());
    }

    @Override
    public List<Difference> differences(Sent first, Sent second, KeySource source) {
        Differences differences = new Differences(false);
        differences.compare("value", first.bytes().value(), second.bytes().value(), null);
        return differences.list();
    }

    @Override
    public Offsets offsets() {
        return group;
    }

    @Override
    public Comparer comparer() {
        return this;
    }

    @Override
    public boolean isAcrossTopics() {
        return false;
    }

    @Override
    public int comparison() {
        return 0;
    }

    @Override
    public Operation unreadable(Position position, Original original, String tenant) {
        throw new UnsupportedOperationException("These records have no tenants, and so are never postponed");
    }

    @Override
    public Fetched fetch(Position position, String tenant) {
        String record = topic.get(position.toString());
        return record == null
                ? new Fetched(Original.NONE, null, null)
                : new Fetched(bytes(record), ordered ? ORDER : null, null);
    }

    @Override
    public Outcome<Object> replay(Replay replay) {
        String record = new String(replay.original().value(), UTF_8);
        return replay.run().apply(operation(replay.position().toString(), record), work(List.of(record)));
    }

    @Override
    public List<Throwable> publish(List<Notice> cases) {
        cases.forEach(notice -> published.add(notice.parked()));
        acknowledgement.join();
        return Collections.nCopies(cases.size(), null);
    }
}
