package io.github.kafkadedup.bench.faults;

import static java.util.Objects.requireNonNull;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.bench.stage.Service;
import io.github.kafkadedup.bench.stage.TenantRouting;
import io.github.kafkadedup.test.internal.FaultyDataSource;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.CommonLoggingErrorHandler;
import org.springframework.kafka.listener.MessageListenerContainer;

/** One consumer process. Faults that must come from inside it are asked for by a file with the fault's name. */
final class CampaignConsumer {
    static final Duration LEASE = Duration.ofSeconds(3);
    static final Duration RECONCILE_AFTER = Duration.ofSeconds(10);

    static final Duration STALL = LEASE.plus(RECONCILE_AFTER).plusSeconds(5);

    private static final Set<Lane> ASKED_TO_STALL = ConcurrentHashMap.newKeySet();
    private static final AtomicInteger STALLING = new AtomicInteger();
    private static final AtomicInteger COMMITS_TO_CUT = new AtomicInteger();

    private CampaignConsumer() {}

    public static void main(String[] args) throws InterruptedException, IOException {
        Map<String, String> given = Stream.of(args)
                .map(each -> each.split("=", 2))
                .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1]));
        Function<String, String> setting = name -> requireNonNull(given.get(name));
        Sabotage sabotage = Sabotage.valueOf(setting.apply("sabotage"));
        Function<String, DataSource> connect = url -> {
            HikariDataSource one = new HikariDataSource();
            one.setJdbcUrl(url);
            one.setUsername(setting.apply("spring.datasource.username"));
            one.setConnectionTimeout(2000);
            FaultyDataSource.below(one).intercept(call -> intercept(call, sabotage));
            return one;
        };
        DataSource main = connect.apply(setting.apply("spring.datasource.url"));
        DataSource pool = given.containsKey("databases")
                ? routing(
                        main,
                        Stream.of(setting.apply("databases").split(" ", -1))
                                .map(connect)
                                .toList())
                : main;
        List<Class<?>> listeners = new ArrayList<>(List.of(
                CampaignListeners.Single.class,
                CampaignListeners.Hooked.class,
                CampaignListeners.Grouped.class,
                CampaignListeners.Batched.class,
                CampaignListeners.Stepped.class,
                CampaignListeners.ParallelBooked.class,
                CampaignListeners.ParallelCharged.class,
                CampaignListeners.ParallelStepped.class,
                sabotage == Sabotage.HAND_WRITTEN_INBOX
                        ? CampaignListeners.ChargedByHand.class
                        : CampaignListeners.Charged.class));
        boolean jpa = Boolean.parseBoolean(setting.apply("jpa"));
        if (jpa) {
            listeners.add(JpaListener.class);
        }
        ConfigurableApplicationContext context;
        try {
            context = Service.start(
                    new HashMap<>(given),
                    jpa ? new LazyConnectionDataSourceProxy(pool) : pool,
                    Integer.parseInt(setting.apply("redis")),
                    listeners.toArray(Class<?>[]::new));
        } catch (RuntimeException startedDuringAnOutage) {
            LoggerFactory.getLogger(CampaignConsumer.class).error("Start-up has failed", startedDuringAnOutage);
            System.exit(1);
            return;
        }
        context.registerShutdownHook();
        for (MessageListenerContainer container : Service.containers(context)) {
            if (sabotage == Sabotage.NO_DEFERRAL
                    && !requireNonNull(container.getListenerId()).startsWith("parallel")) {
                ((AbstractMessageListenerContainer<?, ?>) container)
                        .setCommonErrorHandler(new CommonLoggingErrorHandler());
            }
            container.start();
        }
        obey(setting.apply("orders"), context);
    }

    private static DataSource routing(DataSource main, List<DataSource> others) {
        return new TenantRouting(
                main,
                IntStream.range(0, others.size())
                        .boxed()
                        .collect(Collectors.toMap(i -> "shard-" + (i + 1), others::get)),
                tenant -> Optional.of(Ledgers.placeOf(tenant, others.size() + 1))
                        .filter(place -> place > 0)
                        .map(place -> "shard-" + place)
                        .orElse(null));
    }

    private static void obey(String prefix, ApplicationContext context) throws InterruptedException, IOException {
        while (!Thread.currentThread().isInterrupted()) {
            if (Files.deleteIfExists(Path.of(prefix + Fault.STALL_OWNER))) {
                ASKED_TO_STALL.addAll(Lane.calling());
            }
            if (Files.deleteIfExists(Path.of(prefix + Fault.CUT_AROUND_COMMIT))) {
                COMMITS_TO_CUT.set(120);
            }
            if (Files.deleteIfExists(Path.of(prefix + Fault.REBALANCE))) {
                Service.containers(context).forEach(MessageListenerContainer::enforceRebalance);
            }
            if (Files.deleteIfExists(Path.of(prefix + Fault.REWIND))) {
                context.getBeansOfType(CampaignListeners.Booking.class)
                        .values()
                        .forEach(CampaignListeners.Booking::rewind);
            }
            Thread.sleep(100);
        }
    }

    static void stallIfAsked(Lane lane) throws InterruptedException {
        if (ASKED_TO_STALL.remove(lane)) {
            STALLING.incrementAndGet();
            try {
                Thread.sleep(STALL.toMillis());
            } finally {
                STALLING.decrementAndGet();
            }
        }
    }

    private static @Nullable Object intercept(FaultyDataSource.Execution call, Sabotage sabotage) throws SQLException {
        if ((STALLING.get() > 0 && call.inserts("dedup_lease"))
                || (sabotage == Sabotage.NO_JOURNAL && call.insertsOrUpdates("dedup_step"))) {
            return 1;
        }
        // Every tenth commit is cut, in turn before and after the server has it.
        int left = call.isCommit() && COMMITS_TO_CUT.get() > 0 ? COMMITS_TO_CUT.getAndDecrement() : 1;
        Object answer = left % 20 == 10 ? null : call.proceed();
        if (left % 10 == 0) {
            throw call.cut();
        }
        return sabotage == Sabotage.NO_FENCE && call.updates("dedup_inbox") ? 1 : answer;
    }
}
