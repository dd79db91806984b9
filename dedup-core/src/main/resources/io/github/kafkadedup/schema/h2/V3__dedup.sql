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

MERGE INTO dedup_schema (version) VALUES (3);
