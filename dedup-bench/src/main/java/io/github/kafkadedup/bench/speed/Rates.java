package io.github.kafkadedup.bench.speed;

/** New operations a second, and duplicates. */
record Rates(double fresh, double copies) {}
