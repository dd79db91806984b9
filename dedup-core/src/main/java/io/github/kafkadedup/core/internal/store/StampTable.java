package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.rules.Stamp;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The statements on the stamps that the main database keeps for tenants' databases. Whoever writes has locked its timeline. */
public record StampTable(Session session) {
    public List<Stamp> read(Collection<Long> inboxes) {
        return session.texts("SELECT stamp FROM dedup_stamp WHERE inbox IN (?)", inboxes).stream()
                .flatMap(text -> Stamp.allIn(text).stream())
                .toList();
    }

    /** Adds each to the one that its database has here. */
    public void add(List<Stamp> stamps) {
        for (List<Stamp> some : Session.inParts(stamps, any -> 1, Session.LONGEST_LIST)) {
            Map<Long, Stamp> all = some.stream().collect(Collectors.toMap(Stamp::inbox, stamp -> stamp));
            read(all.keySet()).forEach(stored -> all.merge(stored.inbox(), stored, Stamp::and));
            session.deleteByKey("dedup_stamp", "inbox", List.copyOf(all.keySet()));
            session.insertRows(
                    "INSERT INTO dedup_stamp (inbox, stamp) {rows}",
                    "?, ?",
                    all.values().stream().map(stamp -> new Object[] {stamp.inbox(), stamp.toString()}));
        }
    }
}
