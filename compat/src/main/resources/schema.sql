CREATE TABLE ledger (listener VARCHAR(20), entry VARCHAR(100));
