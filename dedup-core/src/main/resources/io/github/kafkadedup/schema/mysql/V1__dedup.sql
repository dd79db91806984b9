-- kafka-dedup, schema version 1. Columns that end in _ms hold milliseconds since 1970 by the database's clock.

-- One row for each scope, written at start-up.
CREATE TABLE IF NOT EXISTS dedup_scope (
    scope              VARCHAR(100) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    key_source         VARCHAR(12) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    key_definition     MEDIUMTEXT NOT NULL,
    key_parts          INT NOT NULL,
    has_reconciler     BOOLEAN NOT NULL,
    compensation_topic VARCHAR(249) CHARACTER SET ascii COLLATE ascii_bin,
    -- in milliseconds, null for ever
    retention          BIGINT,
    -- random, so that two databases never share what Redis has cached
    cache_id           BIGINT NOT NULL,
    purge_due_ms       BIGINT NOT NULL,
    PRIMARY KEY (scope)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- One row for each scope and key.
CREATE TABLE IF NOT EXISTS dedup_inbox (
    -- covers the scope too
    key_hash           BINARY(16) NOT NULL,
    fingerprint        BIGINT NOT NULL,
    changed_ms         BIGINT NOT NULL,
    fingerprint_method INT NOT NULL,
    attempt            INT NOT NULL,
    scope              VARCHAR(100) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    state              VARCHAR(10) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    key_label          VARCHAR(200) NOT NULL,
    first_position     VARCHAR(320) CHARACTER SET ascii COLLATE ascii_bin,
    lease_ms           BIGINT,
    -- a random mark, by which an owner knows its own claim again
    owner              BIGINT,
    result             LONGBLOB,
    error              VARCHAR(1000),
    PRIMARY KEY (key_hash),
    INDEX dedup_inbox_age (scope, state, changed_ms)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- Signs of life from slow owners. Kept apart, so that they never change a row under its owner's transaction.
CREATE TABLE IF NOT EXISTS dedup_lease (
    key_hash BINARY(16) NOT NULL,
    attempt  INT NOT NULL,
    lease_ms BIGINT NOT NULL,
    PRIMARY KEY (key_hash, attempt, lease_ms)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- Records that need a decision. A case is open while closed_ms is null.
CREATE TABLE IF NOT EXISTS dedup_case (
    id                 BIGINT NOT NULL AUTO_INCREMENT,
    scope              VARCHAR(100) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    first_position     VARCHAR(320) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    reason             VARCHAR(10) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    key_hash           BINARY(16) NOT NULL,
    key_label          VARCHAR(200) NOT NULL,
    key_source         VARCHAR(12) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    message_id         VARCHAR(200),
    fingerprint        BIGINT NOT NULL,
    fingerprint_method INT NOT NULL,
    attempt            INT NOT NULL,
    error              VARCHAR(1000) NOT NULL,
    -- the effect may have happened twice, so only a person closes the case
    contested          BOOLEAN NOT NULL,
    -- the records that wait behind this one
    order_hash         BINARY(16),
    version            INT NOT NULL,
    asks_left          INT NOT NULL,
    tries_left         INT NOT NULL,
    opened_ms          BIGINT NOT NULL,
    due_ms             BIGINT,
    -- when the relay next tries, null once published
    publish_ms         BIGINT,
    closed_ms          BIGINT,
    kept               VARCHAR(10) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    record_key         LONGBLOB,
    record_value       LONGBLOB,
    record_headers     LONGBLOB,
    PRIMARY KEY (id),
    CONSTRAINT dedup_case_position UNIQUE (scope, first_position),
    INDEX dedup_case_key (key_hash),
    INDEX dedup_case_order (order_hash, id),
    INDEX dedup_case_due (scope, due_ms),
    INDEX dedup_case_publish (scope, publish_ms),
    INDEX dedup_case_open (scope, closed_ms, reason, opened_ms)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- The history of each case.
CREATE TABLE IF NOT EXISTS dedup_case_event (
    id      BIGINT NOT NULL AUTO_INCREMENT,
    case_id BIGINT NOT NULL,
    at_ms   BIGINT NOT NULL,
    actor   VARCHAR(200) NOT NULL,
    action  VARCHAR(40) NOT NULL,
    note    VARCHAR(1000) NOT NULL,
    PRIMARY KEY (id),
    INDEX dedup_case_event_case (case_id)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
