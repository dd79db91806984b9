package io.github.kafkadedup.core;

import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.util.unit.DataSize;

/** Every setting, bound from {@code dedup.*} under Spring Boot and set by hand elsewhere. */
@ConfigurationProperties(prefix = "dedup", ignoreUnknownFields = false)
public final class DedupSettings {
    /** How long a committed claim stays valid without a sign of life. */
    private Duration lease = Duration.ofSeconds(30);

    /** How long a request still in flight gets to land before anyone asks about it. */
    private Duration reconcileAfter = Duration.ofSeconds(30);

    /** How long keys are remembered: auto, forever, or a duration such as 90d. */
    private String retention = "auto";

    /** How many records one Kafka key may have held before its partition is deferred. */
    private int maxHeld = 1000;

    private final Jdbc jdbc = new Jdbc();

    private final Lock lock = new Lock();

    private final Retry retry = Retry.usual();

    private final Web web = new Web();

    /** Settings of single scopes, by name. */
    private final Map<String, PerScope> scopes = new LinkedHashMap<>();

    public Duration getLease() {
        return lease;
    }

    public void setLease(Duration lease) {
        this.lease = lease;
    }

    public Duration getReconcileAfter() {
        return reconcileAfter;
    }

    public void setReconcileAfter(Duration reconcileAfter) {
        this.reconcileAfter = reconcileAfter;
    }

    public String getRetention() {
        return retention;
    }

    public void setRetention(String retention) {
        this.retention = retention;
    }

    public int getMaxHeld() {
        return maxHeld;
    }

    public void setMaxHeld(int maxHeld) {
        this.maxHeld = maxHeld;
    }

    public Jdbc getJdbc() {
        return jdbc;
    }

    public Lock getLock() {
        return lock;
    }

    public Retry getRetry() {
        return retry;
    }

    public Web getWeb() {
        return web;
    }

    public Map<String, PerScope> getScopes() {
        return scopes;
    }

    /** Returns one scope's settings, to read or to change. */
    public synchronized PerScope scope(String name) {
        return scopes.computeIfAbsent(name, unused -> new PerScope());
    }

    /** When the library creates its own tables. */
    public enum InitializeSchema {
        EMBEDDED,
        ALWAYS,
        NEVER
    }

    /** Which lock stands in front of the claim. */
    public enum LockType {
        AUTO,
        REDIS,
        NONE
    }

    /** What deliveries do while Redis is away. */
    public enum OnOutage {
        CONTINUE,
        DEFER
    }

    /** Where the inbox lives. */
    public static final class Jdbc {
        /** When to create the tables, and bring them up to date. */
        private InitializeSchema initializeSchema = InitializeSchema.EMBEDDED;

        /** The schema that has the tables, which on MySQL is a database. The default is the connection's own. */
        private @Nullable String schema;

        /** Name of the data source bean that holds the inbox, where there are several. */
        private @Nullable String dataSource;

        /** Name of the transaction manager bean for that data source, where there are several. */
        private @Nullable String transactionManager;

        /** Declares that all writing routes of a routing data source, or all of Hibernate's tenants, reach the same primary database. */
        private boolean singlePrimary;

        public @Nullable String getSchema() {
            return schema;
        }

        public void setSchema(@Nullable String schema) {
            this.schema = schema;
        }

        public boolean isSinglePrimary() {
            return singlePrimary;
        }

        public void setSinglePrimary(boolean singlePrimary) {
            this.singlePrimary = singlePrimary;
        }

        public InitializeSchema getInitializeSchema() {
            return initializeSchema;
        }

        public void setInitializeSchema(InitializeSchema initializeSchema) {
            this.initializeSchema = initializeSchema;
        }

        public @Nullable String getDataSource() {
            return dataSource;
        }

        public void setDataSource(@Nullable String dataSource) {
            this.dataSource = dataSource;
        }

        public @Nullable String getTransactionManager() {
            return transactionManager;
        }

        public void setTransactionManager(@Nullable String transactionManager) {
            this.transactionManager = transactionManager;
        }
    }

    /** The short, advisory lock. */
    public static final class Lock {
        /** With auto, Redis is used where a connection factory exists. */
        private LockType type = LockType.AUTO;

        /** How long a lock lasts. */
        private Duration ttl = Duration.ofSeconds(5);

        /** How long Redis gets to answer before it counts as away. */
        private Duration timeout = Duration.ofMillis(250);

        /** How long Redis is left alone after it has failed. */
        private Duration rest = Duration.ofSeconds(10);

        /** Whether deliveries go on without the lock, or wait for it. */
        private OnOutage onOutage = OnOutage.CONTINUE;

        public LockType getType() {
            return type;
        }

        public void setType(LockType type) {
            this.type = type;
        }

        public Duration getTtl() {
            return ttl;
        }

        public void setTtl(Duration ttl) {
            this.ttl = ttl;
        }

        public Duration getTimeout() {
            return timeout;
        }

        public void setTimeout(Duration timeout) {
            this.timeout = timeout;
        }

        public Duration getRest() {
            return rest;
        }

        public void setRest(Duration rest) {
            this.rest = rest;
        }

        public OnOutage getOnOutage() {
            return onOutage;
        }

        public void setOnOutage(OnOutage onOutage) {
            this.onOutage = onOutage;
        }
    }

    /** Retries of a failed record. What one scope's settings leave null comes from the general ones. */
    public static final class Retry {
        /** How often a failing record is run before it is parked, where the application has no error handler. */
        private @Nullable Integer tries;

        /** The wait after the first failure. It doubles each time. */
        private @Nullable Duration backOff;

        private @Nullable Duration retryFor;

        // Spring's processor would take a constructor's parameters for the settings' names.
        private Retry() {}

        private static Retry usual() {
            Retry retry = new Retry();
            retry.tries = 5;
            retry.backOff = Duration.ofSeconds(1);
            retry.retryFor = Duration.ofHours(24);
            return retry;
        }

        public @Nullable Integer getTries() {
            return tries;
        }

        public void setTries(@Nullable Integer tries) {
            this.tries = tries;
        }

        public @Nullable Duration getBackOff() {
            return backOff;
        }

        public void setBackOff(@Nullable Duration backOff) {
            this.backOff = backOff;
        }

        /** Returns how long a FAILED case is tried again before it waits for a person. */
        public @Nullable Duration getFor() {
            return retryFor;
        }

        public void setFor(@Nullable Duration retryFor) {
            this.retryFor = retryFor;
        }
    }

    /** The HTTP adapter. */
    public static final class Web {
        /** Larger request bodies get 413. */
        private DataSize maxRequestSize = DataSize.ofMegabytes(10);

        /** Larger responses are sent but not stored. */
        private DataSize maxResponseSize = DataSize.ofMegabytes(1);

        /** Whether a retry of a running request gets 202 and a status link instead of 409. */
        private boolean acceptWhileRunning;

        /** Where the status resource is served. */
        private String statusPath = "/idempotency";

        public DataSize getMaxRequestSize() {
            return maxRequestSize;
        }

        public void setMaxRequestSize(DataSize maxRequestSize) {
            this.maxRequestSize = maxRequestSize;
        }

        public DataSize getMaxResponseSize() {
            return maxResponseSize;
        }

        public void setMaxResponseSize(DataSize maxResponseSize) {
            this.maxResponseSize = maxResponseSize;
        }

        public boolean isAcceptWhileRunning() {
            return acceptWhileRunning;
        }

        public void setAcceptWhileRunning(boolean acceptWhileRunning) {
            this.acceptWhileRunning = acceptWhileRunning;
        }

        public String getStatusPath() {
            return statusPath;
        }

        public void setStatusPath(String statusPath) {
            this.statusPath = statusPath;
        }
    }

    /** The settings of one scope. What is not set comes from the general settings. */
    public static final class PerScope {
        /** How long keys are remembered: auto, forever, or a duration. */
        private @Nullable String retention;

        /** How long a committed claim stays valid without a sign of life. */
        private @Nullable Duration lease;

        /** How long a request still in flight gets to land. */
        private @Nullable Duration reconcileAfter;

        /** Where cases are published. The default is the scope's name followed by .compensation. */
        private @Nullable String compensationTopic;

        /** Whether published cases carry the record's own key, value and headers. */
        private boolean publishPayload = true;

        /** Whether published cases carry their exception's message, which may quote what the listener has decrypted. */
        private boolean publishErrorMessage;

        /** Whether the same content from another topic is a duplicate instead of a conflict. */
        private boolean acrossTopics;

        /** Whether a record without a message id is parked instead of being keyed by its position. */
        private boolean requireId;

        /** Lets the application start with another key definition, which forgets every stored key. It accepts one change. */
        private boolean acceptKeyChange;

        /** Whether sends to Kafka are stored in the work's transaction, and delivered once that has committed. */
        private boolean outbox = true;

        /** Lets this application use a scope that belongs to another. What either has handled, the other skips. */
        private boolean shared;

        /** Declares that the scope is opened after start-up, which would otherwise take its name for a mistake. */
        private boolean openedLater;

        /** How many records run at once in one instance. It takes the place of what the listener declares. */
        private @Nullable Integer parallelism;

        private final Retry retry = new Retry();

        public @Nullable Integer getParallelism() {
            return parallelism;
        }

        public void setParallelism(@Nullable Integer parallelism) {
            this.parallelism = parallelism;
        }

        public Retry getRetry() {
            return retry;
        }

        public boolean isOutbox() {
            return outbox;
        }

        public void setOutbox(boolean outbox) {
            this.outbox = outbox;
        }

        public boolean isOpenedLater() {
            return openedLater;
        }

        public void setOpenedLater(boolean openedLater) {
            this.openedLater = openedLater;
        }

        public boolean isShared() {
            return shared;
        }

        public void setShared(boolean shared) {
            this.shared = shared;
        }

        public @Nullable String getRetention() {
            return retention;
        }

        public void setRetention(@Nullable String retention) {
            this.retention = retention;
        }

        public @Nullable Duration getLease() {
            return lease;
        }

        public void setLease(@Nullable Duration lease) {
            this.lease = lease;
        }

        public @Nullable Duration getReconcileAfter() {
            return reconcileAfter;
        }

        public void setReconcileAfter(@Nullable Duration reconcileAfter) {
            this.reconcileAfter = reconcileAfter;
        }

        public @Nullable String getCompensationTopic() {
            return compensationTopic;
        }

        public void setCompensationTopic(@Nullable String compensationTopic) {
            this.compensationTopic = compensationTopic;
        }

        public boolean isPublishPayload() {
            return publishPayload;
        }

        public void setPublishPayload(boolean publishPayload) {
            this.publishPayload = publishPayload;
        }

        public boolean isPublishErrorMessage() {
            return publishErrorMessage;
        }

        public void setPublishErrorMessage(boolean publishErrorMessage) {
            this.publishErrorMessage = publishErrorMessage;
        }

        public boolean isAcrossTopics() {
            return acrossTopics;
        }

        public void setAcrossTopics(boolean acrossTopics) {
            this.acrossTopics = acrossTopics;
        }

        public boolean isRequireId() {
            return requireId;
        }

        public void setRequireId(boolean requireId) {
            this.requireId = requireId;
        }

        public boolean isAcceptKeyChange() {
            return acceptKeyChange;
        }

        public void setAcceptKeyChange(boolean acceptKeyChange) {
            this.acceptKeyChange = acceptKeyChange;
        }
    }
}
