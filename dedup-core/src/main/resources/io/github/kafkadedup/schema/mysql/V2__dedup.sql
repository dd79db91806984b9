-- kafka-dedup, schema version 2. It only adds, and rewrites no table, so instances of version 1 may keep running.

-- An ALTER that waits for a long transaction holds up everybody behind it. If it gives up, run the script again.
SET SESSION lock_wait_timeout = 2;

-- a digest of the record's type, null where it has none
ALTER TABLE dedup_inbox ADD COLUMN /*M! IF NOT EXISTS */ content_type INT, ALGORITHM = INSTANT;
-- true once a bare id header has come with other content
ALTER TABLE dedup_inbox ADD COLUMN /*M! IF NOT EXISTS */ conflicted BOOLEAN, ALGORITHM = INSTANT;
-- the last attempt that kept a journal of its steps
ALTER TABLE dedup_inbox ADD COLUMN /*M! IF NOT EXISTS */ steps_attempt INT, ALGORITHM = INSTANT;
-- how many decisions people have made about the case
ALTER TABLE dedup_case ADD COLUMN /*M! IF NOT EXISTS */ decisions INT NOT NULL DEFAULT 0, ALGORITHM = INSTANT;
-- how many runs in a row have failed, which sets the wait for the next
ALTER TABLE dedup_case ADD COLUMN /*M! IF NOT EXISTS */ failures INT NOT NULL DEFAULT 0, ALGORITHM = INSTANT;
-- until when a FAILED case is tried again without a person
ALTER TABLE dedup_case ADD COLUMN /*M! IF NOT EXISTS */ retry_until_ms BIGINT, ALGORITHM = INSTANT;
-- the step that an UNKNOWN case is about
ALTER TABLE dedup_case ADD COLUMN /*M! IF NOT EXISTS */ step VARCHAR(200), ALGORITHM = INSTANT;
-- the application that the scope belongs to
ALTER TABLE dedup_scope ADD COLUMN /*M! IF NOT EXISTS */ application VARCHAR(200), ALGORITHM = INSTANT;
-- a digest of the Kafka key, by which an erasure finds the row
ALTER TABLE dedup_inbox ADD COLUMN /*M! IF NOT EXISTS */ record_key_digest BIGINT, ALGORITHM = INSTANT;
-- the same for a case
ALTER TABLE dedup_case ADD COLUMN /*M! IF NOT EXISTS */ record_key_digest BIGINT, ALGORITHM = INSTANT;
-- true once a person has replaced the value
ALTER TABLE dedup_case ADD COLUMN /*M! IF NOT EXISTS */ corrected BOOLEAN, ALGORITHM = INSTANT;
-- for a CONFLICT: the first record and the differences, as JSON
ALTER TABLE dedup_case ADD COLUMN /*M! IF NOT EXISTS */ conflict LONGBLOB, ALGORITHM = INSTANT;
-- the names of those differences
ALTER TABLE dedup_case ADD COLUMN /*M! IF NOT EXISTS */ differences VARCHAR(500), ALGORITHM = INSTANT;
-- a digest of what was ignored in that comparison
ALTER TABLE dedup_case ADD COLUMN /*M! IF NOT EXISTS */ compared_with INT, ALGORITHM = INSTANT;
-- the key that a CONFLICT had, before its replay under its position ended in doubt
ALTER TABLE dedup_case ADD COLUMN /*M! IF NOT EXISTS */ former_key BINARY(16), ALGORITHM = INSTANT;
-- as the application last declared them
ALTER TABLE dedup_scope ADD COLUMN /*M! IF NOT EXISTS */ effects VARCHAR(20), ALGORITHM = INSTANT;
-- true while accept-key-change is still set after the change that it accepted
ALTER TABLE dedup_scope ADD COLUMN /*M! IF NOT EXISTS */ key_change_used BOOLEAN, ALGORITHM = INSTANT;
-- true from the start of a reset to its end
ALTER TABLE dedup_scope ADD COLUMN /*M! IF NOT EXISTS */ resetting BOOLEAN, ALGORITHM = INSTANT;

-- The broker's id of each topic that a scope has read, to notice a topic that was made anew.
CREATE TABLE IF NOT EXISTS dedup_topic (
    scope     VARCHAR(100) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    topic     VARCHAR(249) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    topic_id  VARCHAR(100) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    -- when another id was last found, 0 for never
    remade_ms BIGINT NOT NULL,
    PRIMARY KEY (scope, topic)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- One row for each Kafka key that has had a tombstone, where tombstones lack the scope's key.
CREATE TABLE IF NOT EXISTS dedup_tombstone (
    -- covers the scope, the topic and the Kafka key
    subject_hash  BINARY(16) NOT NULL,
    scope         VARCHAR(100) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    last_position VARCHAR(320) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    -- whether a new record has come since
    refilled      BOOLEAN NOT NULL,
    -- the Kafka key's latest record, if that is a re-send of one from before the tombstone
    stale_copy    VARCHAR(320) CHARACTER SET ascii COLLATE ascii_bin,
    changed_ms    BIGINT NOT NULL,
    PRIMARY KEY (subject_hash),
    INDEX dedup_tombstone_age (scope, changed_ms)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- Runs that have begun and not ended, to find a record that kills its process. Most runs have no row.
CREATE TABLE IF NOT EXISTS dedup_run (
    -- covers the scope and the record's position
    run_hash   BINARY(16) NOT NULL,
    starts     INT NOT NULL,
    started_ms BIGINT NOT NULL,
    PRIMARY KEY (run_hash)
) ENGINE = InnoDB;

-- Sends to Kafka that have committed with their work, until the broker has them. Rows are never changed.
CREATE TABLE IF NOT EXISTS dedup_outbox (
    id             BIGINT NOT NULL AUTO_INCREMENT,
    stored_ms      BIGINT NOT NULL,
    -- the sends that must not overtake each other
    order_hash     BINARY(16) NOT NULL,
    relay          VARCHAR(16) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    scope          VARCHAR(100) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    topic          VARCHAR(249) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    -- these two are null unless the sender has chosen them
    partition_no   INT,
    timestamp_ms   BIGINT,
    record_size    INT NOT NULL,
    record_key     LONGBLOB,
    record_value   LONGBLOB,
    record_headers LONGBLOB,
    PRIMARY KEY (id),
    INDEX dedup_outbox_order (order_hash, id)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- One row for each producer of each application, which says whose turn it is to look for overdue sends.
CREATE TABLE IF NOT EXISTS dedup_relay (
    -- covers the application and the producer's name
    relay   VARCHAR(16) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    -- covers the application and the brokers' addresses
    cluster VARCHAR(16) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    -- covers the producer's name alone
    name    VARCHAR(16) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    owner   BIGINT NOT NULL,
    due_ms  BIGINT NOT NULL,
    PRIMARY KEY (relay)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- Sends that the broker has refused. Each holds back the later ones of its order.
CREATE TABLE IF NOT EXISTS dedup_refusal (
    order_hash BINARY(16) NOT NULL,
    send_id    BIGINT NOT NULL,
    tries      INT NOT NULL,
    retry_ms   BIGINT NOT NULL,
    error      VARCHAR(1000) NOT NULL,
    PRIMARY KEY (order_hash)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- The journal: the steps of each key whose work has begun and not yet succeeded.
CREATE TABLE IF NOT EXISTS dedup_step (
    key_hash   BINARY(16) NOT NULL,
    step_no    INT NOT NULL,
    name       VARCHAR(200) NOT NULL,
    state      VARCHAR(10) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    -- the attempt that started it
    attempt    INT NOT NULL,
    -- who settles a doubt about it
    on_doubt   VARCHAR(10) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    has_result BOOLEAN NOT NULL,
    result     LONGBLOB,
    changed_ms BIGINT NOT NULL,
    PRIMARY KEY (key_hash, step_no)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- One row for each running instance, so that no scope is reset under its listeners.
CREATE TABLE IF NOT EXISTS dedup_instance (
    id       BIGINT NOT NULL,
    -- the scopes that it takes work for, with spaces between them
    scopes   MEDIUMTEXT NOT NULL,
    until_ms BIGINT NOT NULL,
    PRIMARY KEY (id)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- The erasures, resets and key changes of each scope.
CREATE TABLE IF NOT EXISTS dedup_scope_event (
    id     BIGINT NOT NULL AUTO_INCREMENT,
    scope  VARCHAR(100) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    at_ms  BIGINT NOT NULL,
    actor  VARCHAR(200) NOT NULL,
    action VARCHAR(40) NOT NULL,
    note   VARCHAR(1000) NOT NULL,
    PRIMARY KEY (id)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- One row for each script from the second on that has run to its end.
CREATE TABLE IF NOT EXISTS dedup_schema (
    version INT NOT NULL,
    PRIMARY KEY (version)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
INSERT IGNORE INTO dedup_schema (version) VALUES (2);
SET SESSION lock_wait_timeout = DEFAULT;
