-- kafka-dedup, schema version 2. It only adds, and rewrites no table, so instances of version 1 may keep running.

-- An ALTER that waits for a long transaction holds up everybody behind it. If it gives up, run the script again.
SET LOCAL lock_timeout = '2s';

-- a digest of the record's type, null where it has none
ALTER TABLE dedup_inbox ADD COLUMN IF NOT EXISTS content_type INT;
-- true once a bare id header has come with other content
ALTER TABLE dedup_inbox ADD COLUMN IF NOT EXISTS conflicted BOOLEAN;
-- how many decisions people have made about the case
ALTER TABLE dedup_case ADD COLUMN IF NOT EXISTS decisions INT NOT NULL DEFAULT 0;
-- how many runs in a row have failed, which sets the wait for the next
ALTER TABLE dedup_case ADD COLUMN IF NOT EXISTS failures INT NOT NULL DEFAULT 0;
-- until when a FAILED case is tried again without a person
ALTER TABLE dedup_case ADD COLUMN IF NOT EXISTS retry_until_ms BIGINT;
-- the application that the scope belongs to
ALTER TABLE dedup_scope ADD COLUMN IF NOT EXISTS application VARCHAR(200);

-- The broker's id of each topic that a scope has read, to notice a topic that was made anew.
CREATE TABLE IF NOT EXISTS dedup_topic (
    scope     VARCHAR(100) COLLATE "C" NOT NULL,
    topic     VARCHAR(249) COLLATE "C" NOT NULL,
    topic_id  VARCHAR(100) COLLATE "C" NOT NULL,
    -- when another id was last found, 0 for never
    remade_ms BIGINT NOT NULL,
    PRIMARY KEY (scope, topic)
);

-- One row for each Kafka key that has had a tombstone, where tombstones lack the scope's key.
CREATE TABLE IF NOT EXISTS dedup_tombstone (
    -- covers the scope, the topic and the Kafka key
    subject_hash  UUID NOT NULL,
    scope         VARCHAR(100) COLLATE "C" NOT NULL,
    last_position VARCHAR(320) COLLATE "C" NOT NULL,
    -- whether a new record has come since
    refilled      BOOLEAN NOT NULL,
    -- the Kafka key's latest record, if that is a re-send of one from before the tombstone
    stale_copy    VARCHAR(320) COLLATE "C",
    changed_ms    BIGINT NOT NULL,
    PRIMARY KEY (subject_hash)
);
CREATE INDEX IF NOT EXISTS dedup_tombstone_age ON dedup_tombstone (scope, changed_ms);

-- Runs that have begun and not ended, to find a record that kills its process. Most runs have no row.
CREATE TABLE IF NOT EXISTS dedup_run (
    -- covers the scope and the record's position
    run_hash   UUID NOT NULL,
    starts     INT NOT NULL,
    started_ms BIGINT NOT NULL,
    PRIMARY KEY (run_hash)
);

-- One row for each script from the second on that has run to its end.
CREATE TABLE IF NOT EXISTS dedup_schema (
    version INT NOT NULL,
    PRIMARY KEY (version)
);
INSERT INTO dedup_schema (version) VALUES (2) ON CONFLICT DO NOTHING;
