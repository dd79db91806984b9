package io.github.kafkadedup.core.internal.runtime;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.local.DeliveryGate;
import io.github.kafkadedup.core.internal.transaction.DataAccess;
import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;

/** Makes an inbox of each of the application's databases, all in the same way. */
final class InboxOpener {
    private final DedupSettings settings;
    private final DataAccess access;
    private final @Nullable String application;
    private final SharedParts shared;
    private final Map<String, OpenScope> scopes;
    private final Map<String, Database> opened = new ConcurrentHashMap<>();
    private final List<Publisher> publishers = new CopyOnWriteArrayList<>();

    /** Takes the deduplicator's scopes, as they come and go. */
    InboxOpener(
            DedupSettings settings,
            DataAccess access,
            @Nullable String application,
            SharedParts shared,
            Map<String, OpenScope> scopes) {
        this.settings = settings;
        this.access = access;
        this.application = application;
        this.shared = shared;
        this.scopes = scopes;
    }

    Scheduler scheduler() {
        return shared.scheduler();
    }

    /** Returns the scopes that belong into a tenant's database. */
    Stream<OpenScope> scopes() {
        return scopes.values().stream()
                .filter(scope -> scope.settings().hasTenants() && scope.gate().isOpen());
    }

    InboxJobs open(String name, DataSource source, Function<InboxJobs, List<Routine>> routines) {
        return open(Database.open(name, source, settings.getJdbc().getSchema(), scheduler()), routines);
    }

    InboxJobs open(Database database, Function<InboxJobs, List<Routine>> routines) {
        opened.put(requireNonNullElse(database.name(), ""), database);
        opened.values().forEach(database::compareAddress);
        Inbox inbox = Inbox.of(database, access, application, scheduler(), shared.clock());
        inbox.prepare(settings.getJdbc().getInitializeSchema());
        return new InboxJobs(
                inbox,
                scheduler(),
                routines,
                () -> database.name() != null || shared.intake().get() != DeliveryGate.Intake.NOTHING);
    }

    void noteProducer(Publisher publisher) {
        publishers.removeIf(older -> older.name().equals(publisher.name()));
        publishers.add(publisher);
    }

    /** Gives the inbox a relay for each of the application's producers. */
    void register(Inbox inbox) {
        publishers.forEach(inbox.outbox()::register);
    }
}
