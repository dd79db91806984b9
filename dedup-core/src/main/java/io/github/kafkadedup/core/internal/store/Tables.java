package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.spi.Operation;
import java.util.List;
import java.util.UUID;

/** The library's tables. */
public record Tables(Session session) {
    public Tables waitingAtMost(int seconds) {
        return new Tables(session.waitingAtMost(seconds));
    }

    public InboxTable inbox() {
        return new InboxTable(session);
    }

    public LookUp lookUp(String scope, List<Operation> operations, List<UUID> witnesses) {
        return LookUp.read(session, scope, operations, witnesses);
    }

    public HookTable hooks() {
        return new HookTable(session);
    }

    public LeaseTable leases() {
        return new LeaseTable(session);
    }

    public CaseTable cases() {
        return new CaseTable(session);
    }

    public CaseTurns turns() {
        return new CaseTurns(session);
    }

    public CaseQueries caseQueries() {
        return new CaseQueries(session);
    }

    public ScopeTable scopes() {
        return new ScopeTable(session);
    }

    public TombstoneTable tombstones() {
        return new TombstoneTable(session);
    }

    public ExpiredRows expired() {
        return new ExpiredRows(session);
    }

    public RunTable runs() {
        return new RunTable(session);
    }

    public Overview overview() {
        return new Overview(session);
    }

    public OutboxTable outbox() {
        return new OutboxTable(session);
    }

    public SendingTable sending() {
        return new SendingTable(session);
    }

    public Deadlines deadlines() {
        return new Deadlines(session);
    }

    public RefusalTable refusals() {
        return new RefusalTable(session);
    }

    public RelayTable relays() {
        return new RelayTable(session);
    }

    public StepTable steps() {
        return new StepTable(session);
    }

    public CaseLists caseLists() {
        return new CaseLists(session);
    }

    public KeySearch keySearch() {
        return new KeySearch(session);
    }

    public ErasedRows erased() {
        return new ErasedRows(session);
    }

    public ScopeRows scopeRows() {
        return new ScopeRows(session);
    }

    public InstanceTable instances() {
        return new InstanceTable(session);
    }

    public TimelineTable timelines() {
        return new TimelineTable(session);
    }

    public SuspectTable suspects() {
        return new SuspectTable(session);
    }

    public PostponedTable postponed() {
        return new PostponedTable(session);
    }

    public StampTable stamps() {
        return new StampTable(session);
    }

    public MoveTable moves() {
        return new MoveTable(session);
    }

    public TenantRows ofTenant(String tenant) {
        return new TenantRows(session.waitingAtMost(600), tenant);
    }
}
