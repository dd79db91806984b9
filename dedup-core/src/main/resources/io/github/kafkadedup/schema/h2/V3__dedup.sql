-- kafka-dedup, schema version 3. It only adds, and every statement may run twice.

-- Work that has committed, and whose after-commit hooks have not ended yet.
CREATE TABLE IF NOT EXISTS dedup_hooks (
    key_hash UUID NOT NULL,
    scope    VARCHAR(100) NOT NULL,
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
    scope VARCHAR(100) NOT NULL,
    PRIMARY KEY (scope)
);

-- How far each scope's rows are known to be whole, and its last loss. A loss or a reset begins a new epoch.
CREATE TABLE IF NOT EXISTS dedup_timeline (
    scope     VARCHAR(100) NOT NULL,
    epoch     BIGINT DEFAULT 0 NOT NULL,
    version   BIGINT DEFAULT 0 NOT NULL,
    purged_ms BIGINT DEFAULT 0 NOT NULL,
    lost_ms   BIGINT,
    since_ms  BIGINT,
    measured  BOOLEAN DEFAULT TRUE NOT NULL,
    PRIMARY KEY (scope)
);

-- The offset in each partition up to which this database has all the work, and the stretch of its last loss.
CREATE TABLE IF NOT EXISTS dedup_progress (
    reader_hash  UUID NOT NULL,
    scope        VARCHAR(100) NOT NULL,
    topic        VARCHAR(249) NOT NULL,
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

MERGE INTO dedup_schema (version) VALUES (3);
