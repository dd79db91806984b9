-- kafka-dedup, schema version 3. It only adds, and every statement may run twice.

-- An ALTER gives up behind a long transaction. If it does, run the script again.
SET SESSION lock_wait_timeout = 2;

-- Work that has committed, and whose after-commit hooks have not ended yet.
CREATE TABLE IF NOT EXISTS dedup_hooks (
    key_hash BINARY(16) NOT NULL,
    scope    VARCHAR(100) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    lease_ms BIGINT NOT NULL,
    PRIMARY KEY (key_hash)
) ENGINE = InnoDB;

-- The orders whose stored sends a relay is delivering just now. No other relay sends them meanwhile.
CREATE TABLE IF NOT EXISTS dedup_sending (
    order_hash BINARY(16) NOT NULL,
    owner      BIGINT NOT NULL,
    lease_ms   BIGINT NOT NULL,
    PRIMARY KEY (order_hash)
) ENGINE = InnoDB;

-- The scopes whose keys may go by their age alone. The others keep every key whose record the broker still has.
CREATE TABLE IF NOT EXISTS dedup_fixed_retention (
    scope VARCHAR(100) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    PRIMARY KEY (scope)
) ENGINE = InnoDB;

-- How far each scope's rows are known to be whole, and its last loss. A loss or a reset begins a new epoch.
CREATE TABLE IF NOT EXISTS dedup_timeline (
    scope     VARCHAR(100) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    epoch     BIGINT DEFAULT 0 NOT NULL,
    version   BIGINT DEFAULT 0 NOT NULL,
    purged_ms BIGINT DEFAULT 0 NOT NULL,
    -- the lost_ms of the last loss of which no record is postponed any more
    clear_ms  BIGINT DEFAULT 0 NOT NULL,
    lost_ms   BIGINT,
    since_ms  BIGINT,
    measured  BOOLEAN DEFAULT TRUE NOT NULL,
    PRIMARY KEY (scope)
) ENGINE = InnoDB;

-- The offset in each partition up to which this database has all the work, and the stretch of its last loss.
CREATE TABLE IF NOT EXISTS dedup_progress (
    reader_hash  BINARY(16) NOT NULL,
    scope        VARCHAR(100) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    topic        VARCHAR(249) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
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
) ENGINE = InnoDB;

-- The keys whose outside effects may have happened in a stretch that the database has lost.
CREATE TABLE IF NOT EXISTS dedup_suspect (
    key_hash BINARY(16) NOT NULL,
    epoch    BIGINT NOT NULL,
    attempt  INT NOT NULL,
    PRIMARY KEY (key_hash)
) ENGINE = InnoDB;

-- MySQL has no ADD COLUMN IF NOT EXISTS, so each of these looks first. A tenant is null in a scope without tenants.
SET @dedup_add = IF(EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'dedup_inbox' AND column_name = 'tenant'),
    'DO 0', 'ALTER TABLE dedup_inbox ADD COLUMN tenant VARCHAR(100) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin, ALGORITHM = INSTANT');
PREPARE dedup_add FROM @dedup_add; EXECUTE dedup_add;
SET @dedup_add = IF(EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'dedup_case' AND column_name = 'tenant'),
    'DO 0', 'ALTER TABLE dedup_case ADD COLUMN tenant VARCHAR(100) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin, ALGORITHM = INSTANT');
PREPARE dedup_add FROM @dedup_add; EXECUTE dedup_add;
SET @dedup_add = IF(EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'dedup_outbox' AND column_name = 'tenant'),
    'DO 0', 'ALTER TABLE dedup_outbox ADD COLUMN tenant VARCHAR(100) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin, ALGORITHM = INSTANT');
PREPARE dedup_add FROM @dedup_add; EXECUTE dedup_add;
SET @dedup_add = IF(EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'dedup_tombstone' AND column_name = 'tenant'),
    'DO 0', 'ALTER TABLE dedup_tombstone ADD COLUMN tenant VARCHAR(100) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin, ALGORITHM = INSTANT');
PREPARE dedup_add FROM @dedup_add; EXECUTE dedup_add;
SET @dedup_add = IF(EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'dedup_scope' AND column_name = 'has_tenants'),
    'DO 0', 'ALTER TABLE dedup_scope ADD COLUMN has_tenants BOOLEAN, ALGORITHM = INSTANT');
PREPARE dedup_add FROM @dedup_add; EXECUTE dedup_add;
-- as the application lists this database, null for its main one
SET @dedup_add = IF(EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'dedup_scope' AND column_name = 'database_name'),
    'DO 0', 'ALTER TABLE dedup_scope ADD COLUMN database_name VARCHAR(100) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin, ALGORITHM = INSTANT');
PREPARE dedup_add FROM @dedup_add; EXECUTE dedup_add;

-- In the main database: records that wait for their tenant, and whose offsets are committed.
CREATE TABLE IF NOT EXISTS dedup_postponed (
    -- covers the scope and the position
    record_hash       BINARY(16) NOT NULL,
    -- covers the scope, the tenant and the partition
    queue_hash        BINARY(16) NOT NULL,
    key_hash          BINARY(16) NOT NULL,
    order_hash        BINARY(16),
    scope             VARCHAR(100) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    tenant            VARCHAR(100) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
    -- where the tenant was when the record came
    database_name     VARCHAR(100) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin,
    topic             VARCHAR(249) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    partition_no      INT NOT NULL,
    offset_no         BIGINT NOT NULL,
    timestamp_ms      BIGINT NOT NULL,
    stored_ms         BIGINT NOT NULL,
    record_key_digest BIGINT,
    record_size       INT NOT NULL,
    kept              VARCHAR(10) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    record_key        LONGBLOB,
    record_value      LONGBLOB,
    record_headers    LONGBLOB,
    PRIMARY KEY (record_hash),
    INDEX dedup_postponed_queue (scope, queue_hash, offset_no),
    INDEX dedup_postponed_offset (scope, topic, partition_no, offset_no),
    INDEX dedup_postponed_age (scope, database_name, stored_ms)
) ENGINE = InnoDB;

-- In the main database: the stamps of tenants' databases that an offset's metadata does not have.
CREATE TABLE IF NOT EXISTS dedup_stamp (
    inbox BIGINT NOT NULL,
    stamp VARCHAR(1000) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    PRIMARY KEY (inbox)
) ENGINE = InnoDB;

-- The main database's proof that it has had a postponed record which is gone now, or a write of stamps.
CREATE TABLE IF NOT EXISTS dedup_passed (
    passed_hash BINARY(16) NOT NULL,
    scope       VARCHAR(100) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    stored_ms   BIGINT NOT NULL,
    PRIMARY KEY (passed_hash),
    INDEX dedup_passed_age (scope, stored_ms)
) ENGINE = InnoDB;

-- The tenants that must not run in this database, because they are being moved or have left.
CREATE TABLE IF NOT EXISTS dedup_move (
    tenant VARCHAR(100) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
    stage  VARCHAR(10) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    PRIMARY KEY (tenant)
) ENGINE = InnoDB;

INSERT IGNORE INTO dedup_schema (version) VALUES (3);
SET SESSION lock_wait_timeout = DEFAULT;
