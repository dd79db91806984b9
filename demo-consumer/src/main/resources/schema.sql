-- The last four have no unique keys, so that the demo can count a repeat.
CREATE TABLE IF NOT EXISTS web_order (
    reference VARCHAR(200) PRIMARY KEY,
    shop      VARCHAR(100) NOT NULL,
    order_id  VARCHAR(99)  NOT NULL,
    customer  VARCHAR(100) NOT NULL,
    cents     BIGINT       NOT NULL
);
CREATE TABLE IF NOT EXISTS points (reference VARCHAR(200) NOT NULL, customer VARCHAR(100) NOT NULL, points BIGINT NOT NULL);
CREATE TABLE IF NOT EXISTS receipt (reference VARCHAR(200) NOT NULL, receipt VARCHAR(100) NOT NULL, cents BIGINT NOT NULL);
CREATE TABLE IF NOT EXISTS decline (reference VARCHAR(200) NOT NULL);
CREATE TABLE IF NOT EXISTS payment_notice (reference VARCHAR(200) NOT NULL, serial_number VARCHAR(100) NOT NULL);
