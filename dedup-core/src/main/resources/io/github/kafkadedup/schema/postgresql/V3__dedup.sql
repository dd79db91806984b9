-- kafka-dedup, schema version 3. It only adds, and every statement may run twice.

-- An ALTER gives up behind a long transaction. If it does, run the script again.
SET LOCAL lock_timeout = '2s';

-- Work that has committed, and whose after-commit hooks have not ended yet.
CREATE TABLE IF NOT EXISTS dedup_hooks (
    key_hash UUID NOT NULL,
    scope    VARCHAR(100) COLLATE "C" NOT NULL,
    lease_ms BIGINT NOT NULL,
    PRIMARY KEY (key_hash)
);

-- The orders whose stored sends a relay is delivering just now. No other relay sends them meanwhile.
CREATE TABLE IF NOT EXISTS dedup_sending (
    order_hash UUID NOT NULL,
    owner      BIGINT NOT NULL,
    lease_ms   BIGINT NOT NULL,
    PRIMARY KEY (order_hash)
);

-- The scopes whose keys may go by their age alone. The others keep every key whose record the broker still has.
CREATE TABLE IF NOT EXISTS dedup_fixed_retention (
    scope VARCHAR(100) COLLATE "C" NOT NULL,
    PRIMARY KEY (scope)
);

-- How far each scope's rows are known to be whole, and its last loss. A loss or a reset begins a new epoch.
CREATE TABLE IF NOT EXISTS dedup_timeline (
    scope     VARCHAR(100) COLLATE "C" NOT NULL,
    epoch     BIGINT DEFAULT 0 NOT NULL,
    version   BIGINT DEFAULT 0 NOT NULL,
    purged_ms BIGINT DEFAULT 0 NOT NULL,
    -- the lost_ms of the last loss of which no record is postponed any more
    clear_ms  BIGINT DEFAULT 0 NOT NULL,
    lost_ms   BIGINT,
    since_ms  BIGINT,
    measured  BOOLEAN DEFAULT TRUE NOT NULL,
    PRIMARY KEY (scope)
);

-- The offset in each partition up to which this database has all the work, and the stretch of its last loss.
CREATE TABLE IF NOT EXISTS dedup_progress (
    reader_hash  UUID NOT NULL,
    scope        VARCHAR(100) COLLATE "C" NOT NULL,
    topic        VARCHAR(249) COLLATE "C" NOT NULL,
    partition_no INT NOT NULL,
    origin       BIGINT NOT NULL,
    passed       BIGINT NOT NULL,
    epoch        BIGINT NOT NULL,
    stage        VARCHAR(10) NOT NULL,
    lost_from    BIGINT NOT NULL,
    kept_from    BIGINT NOT NULL,
    lost_to      BIGINT NOT NULL,
    read_to      BIGINT NOT NULL,
    read_ms      BIGINT NOT NULL,
    PRIMARY KEY (reader_hash)
);

-- The keys whose outside effects may have happened in a stretch that the database has lost.
CREATE TABLE IF NOT EXISTS dedup_suspect (
    key_hash UUID NOT NULL,
    epoch    BIGINT NOT NULL,
    attempt  INT NOT NULL,
    PRIMARY KEY (key_hash)
);

-- null in a scope without tenants
ALTER TABLE dedup_inbox ADD COLUMN IF NOT EXISTS tenant VARCHAR(100);
ALTER TABLE dedup_case ADD COLUMN IF NOT EXISTS tenant VARCHAR(100);
ALTER TABLE dedup_outbox ADD COLUMN IF NOT EXISTS tenant VARCHAR(100);
ALTER TABLE dedup_tombstone ADD COLUMN IF NOT EXISTS tenant VARCHAR(100);
ALTER TABLE dedup_scope ADD COLUMN IF NOT EXISTS has_tenants BOOLEAN;
-- as the application lists this database, null for its main one
ALTER TABLE dedup_scope ADD COLUMN IF NOT EXISTS database_name VARCHAR(100);

-- In the main database: records that wait for their tenant, and whose offsets are committed.
CREATE TABLE IF NOT EXISTS dedup_postponed (
    -- covers the scope and the position
    record_hash       UUID NOT NULL,
    -- covers the scope, the tenant and the partition
    queue_hash        UUID NOT NULL,
    key_hash          UUID NOT NULL,
    order_hash        UUID,
    scope             VARCHAR(100) COLLATE "C" NOT NULL,
    tenant            VARCHAR(100) NOT NULL,
    -- where the tenant was when the record came
    database_name     VARCHAR(100),
    topic             VARCHAR(249) COLLATE "C" NOT NULL,
    partition_no      INT NOT NULL,
    offset_no         BIGINT NOT NULL,
    timestamp_ms      BIGINT NOT NULL,
    stored_ms         BIGINT NOT NULL,
    record_key_digest BIGINT,
    record_size       INT NOT NULL,
    kept              VARCHAR(10) COLLATE "C" NOT NULL,
    record_key        BYTEA,
    record_value      BYTEA,
    record_headers    BYTEA,
    PRIMARY KEY (record_hash)
);
CREATE INDEX IF NOT EXISTS dedup_postponed_queue ON dedup_postponed (scope, queue_hash, offset_no);
CREATE INDEX IF NOT EXISTS dedup_postponed_offset ON dedup_postponed (scope, topic, partition_no, offset_no);
CREATE INDEX IF NOT EXISTS dedup_postponed_age ON dedup_postponed (scope, database_name, stored_ms);

-- In the main database: the stamps of tenants' databases that an offset's metadata does not have.
CREATE TABLE IF NOT EXISTS dedup_stamp (
    inbox BIGINT NOT NULL,
    stamp VARCHAR(1000) COLLATE "C" NOT NULL,
    PRIMARY KEY (inbox)
);

-- The main database's proof that it has had a postponed record which is gone now, or a write of stamps.
CREATE TABLE IF NOT EXISTS dedup_passed (
    passed_hash UUID NOT NULL,
    scope       VARCHAR(100) COLLATE "C" NOT NULL,
    stored_ms   BIGINT NOT NULL,
    PRIMARY KEY (passed_hash)
);
CREATE INDEX IF NOT EXISTS dedup_passed_age ON dedup_passed (scope, stored_ms);

-- The tenants that must not run in this database, because they are being moved or have left.
CREATE TABLE IF NOT EXISTS dedup_move (
    tenant VARCHAR(100) NOT NULL,
    stage  VARCHAR(10) COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant)
);

-- These tables are often empty. A vacuum that shrinks one locks it exclusively, which stalls a standby under a backup.
ALTER TABLE dedup_outbox SET (vacuum_truncate = false);
ALTER TABLE dedup_sending SET (vacuum_truncate = false);
ALTER TABLE dedup_hooks SET (vacuum_truncate = false);
ALTER TABLE dedup_step SET (vacuum_truncate = false);
ALTER TABLE dedup_lease SET (vacuum_truncate = false);
ALTER TABLE dedup_run SET (vacuum_truncate = false);
ALTER TABLE dedup_postponed SET (vacuum_truncate = false, toast.vacuum_truncate = false);
ALTER TABLE dedup_outbox SET (toast.vacuum_truncate = false);
ALTER TABLE dedup_step SET (toast.vacuum_truncate = false);

INSERT INTO dedup_schema (version) VALUES (3) ON CONFLICT DO NOTHING;
